#include "base/vector.h"

#include "base/fail.h"

void *gw_vector_grow(struct gw_pool *pool, void *items, size_t *capacity, size_t wanted, size_t item_bytes)
{
    // A large vector grows in smaller steps, since its spare room counts against the memory limit.
    size_t step = *capacity * item_bytes < 8 * GW_MIB ? *capacity + 4 : *capacity / 4;
    size_t grown = gw_min_size(gw_max_size(wanted, *capacity + step), GW_NONE - 1);

    if (grown < wanted) {
        gw_fail(GW_ERROR_INPUT, "holds over 4 billion records of one kind; record a shorter stretch");
    }
    items = gw_reallocate(pool, items, grown, item_bytes);
    *capacity = grown;
    return items;
}
