// cmocka, a pool for each test, and seeded random numbers.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/text.h"

static inline int make_pool(void **state)
{
    *state = gw_pool_new_root(SIZE_MAX);
    return 0;
}

static inline int free_pool(void **state)
{
    gw_pool_free(*state);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_pool, free_pool)

// From 0 up to `limit`.
static inline uint64_t roll(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (*seed >> 16) % limit;
}
