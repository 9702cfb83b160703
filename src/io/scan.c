#include "io/scan.h"

// Brackets and braces differ in this bit alone, so one comparison finds '[' and '{', and another ']' and '}'.
#define CASE_BIT 0x20

static const char *find_string_stop_portable(const char *at)
{
    while (*at != '"' && *at != '\\' && (uint8_t)*at >= ' ') {
        at++;
    }
    return at;
}

static const char *find_structure_portable(const char *at)
{
    while (*at != '"' && *at != '\0' && (*at | CASE_BIT) != '{' && (*at | CASE_BIT) != '}') {
        at++;
    }
    return at;
}

const struct gw_scanner gw_portable_scanner = {"portable", find_string_stop_portable, find_structure_portable};

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi")))

AVX2 static __m256i equal_to(__m256i bytes, char byte)
{
    return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(byte));
}

AVX2 static uint64_t string_stops(const char *at)
{
    __m256i bytes = _mm256_loadu_si256((const void *)at);
    __m256i controls = equal_to(_mm256_max_epu8(bytes, _mm256_set1_epi8(' ' - 1)), ' ' - 1);

    return (uint32_t)_mm256_movemask_epi8(equal_to(bytes, '"') | equal_to(bytes, '\\') | controls);
}

AVX2 static uint64_t structures(const char *at)
{
    __m256i bytes = _mm256_loadu_si256((const void *)at);
    __m256i folded = bytes | _mm256_set1_epi8(CASE_BIT);

    return (uint32_t)_mm256_movemask_epi8(equal_to(bytes, '"') | equal_to(bytes, 0) | equal_to(folded, '{') |
                                          equal_to(folded, '}'));
}

AVX2 static const char *find_string_stop_avx2(const char *at)
{
    for (;; at += 64) {
        uint64_t found = string_stops(at) | string_stops(at + 32) << 32;

        if (found) {
            return at + __builtin_ctzll(found);
        }
    }
}

AVX2 static const char *find_structure_avx2(const char *at)
{
    for (;; at += 64) {
        uint64_t found = structures(at) | structures(at + 32) << 32;

        if (found) {
            return at + __builtin_ctzll(found);
        }
    }
}

const struct gw_scanner *gw_best_scanner(void)
{
    static const struct gw_scanner avx2 = {"avx2", find_string_stop_avx2, find_structure_avx2};

    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") ? &avx2 : &gw_portable_scanner;
}

#elif defined(__aarch64__)
#include <arm_neon.h>

static uint8x16_t equal_to(uint8x16_t bytes, uint8_t byte)
{
    return vceqq_u8(bytes, vdupq_n_u8(byte));
}

// NEON has no instruction for a bit mask. Narrowing gives four bits for each byte instead.
static uint64_t nibbles_of(uint8x16_t matches)
{
    return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(matches), 4)), 0);
}

static const char *find_string_stop_neon(const char *at)
{
    for (;; at += 16) {
        uint8x16_t bytes = vld1q_u8((const uint8_t *)at);
        uint64_t found = nibbles_of(equal_to(bytes, '"') | equal_to(bytes, '\\') | vcltq_u8(bytes, vdupq_n_u8(' ')));

        if (found) {
            return at + __builtin_ctzll(found) / 4;
        }
    }
}

static const char *find_structure_neon(const char *at)
{
    for (;; at += 16) {
        uint8x16_t bytes = vld1q_u8((const uint8_t *)at);
        uint8x16_t folded = bytes | vdupq_n_u8(CASE_BIT);
        uint64_t found =
            nibbles_of(equal_to(bytes, '"') | equal_to(bytes, 0) | equal_to(folded, '{') | equal_to(folded, '}'));

        if (found) {
            return at + __builtin_ctzll(found) / 4;
        }
    }
}

const struct gw_scanner *gw_best_scanner(void)
{
    static const struct gw_scanner neon = {"neon", find_string_stop_neon, find_structure_neon};

    return &neon;
}

#else
const struct gw_scanner *gw_best_scanner(void)
{
    return &gw_portable_scanner;
}
#endif
