// Constants and one-line helpers that every layer uses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GW_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
// For a table that an enum indexes, so that a new member cannot be forgotten in it.
#define GW_LISTS_ALL(table, count) _Static_assert(GW_COUNT_OF(table) == (count), #table " must list all of " #count)
#define GW_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define GW_HOT_INLINE static inline __attribute__((always_inline))
#define GW_LIKELY(condition) __builtin_expect(!!(condition), 1)

#define GW_NONE UINT32_MAX // an index that points at nothing
#define GW_NULL INT64_MIN  // a number that the trace does not record

#define GW_US INT64_C(1000)
#define GW_MS INT64_C(1000000)
#define GW_SECOND INT64_C(1000000000)
#define GW_KIB ((size_t)1024)
#define GW_MIB (GW_KIB * GW_KIB)

// A yes or no that a trace may leave open.
typedef uint8_t gw_flag;
enum {
    GW_NO,
    GW_YES,
    GW_UNKNOWN
};

static inline int64_t gw_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t gw_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t gw_clamp(int64_t value, int64_t low, int64_t high)
{
    return gw_min(gw_max(value, low), high);
}

static inline size_t gw_min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t gw_max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline int gw_compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static inline int64_t gw_or(int64_t value, int64_t if_null)
{
    return value == GW_NULL ? if_null : value;
}

// NaN, which tables show as null, where there is no whole.
static inline double gw_ratio(int64_t part, int64_t whole)
{
    return whole == 0 || whole == GW_NULL || part == GW_NULL ? __builtin_nan("") : (double)part / (double)whole;
}

// Null if either is, or if the product does not fit.
static inline int64_t gw_multiply(int64_t a, int64_t b)
{
    int64_t product;

    return a == GW_NULL || b == GW_NULL || __builtin_mul_overflow(a, b, &product) ? GW_NULL : product;
}

// Null if either is, or if the sum does not fit.
static inline int64_t gw_add(int64_t a, int64_t b)
{
    int64_t sum;

    return a == GW_NULL || b == GW_NULL || __builtin_add_overflow(a, b, &sum) ? GW_NULL : sum;
}

static inline uint64_t gw_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}
