// Growable arrays of any type. All zeros is an empty vector. Growing moves the items.
#pragma once

#include "base/pool.h"

#define GW_VECTOR(type)         \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

typedef GW_VECTOR(int64_t) gw_numbers;
typedef GW_VECTOR(uint32_t) gw_indexes;
typedef GW_VECTOR(const char *) gw_texts;

// Returns the items, with room for at least `wanted`. Indexes are 32 bits wide, so a vector stays below GW_NONE.
void *gw_vector_grow(struct gw_pool *pool, void *items, size_t *capacity, size_t wanted, size_t item_bytes);

#define GW_RESERVE(pool, vector, wanted)                                                                               \
    ((void)((wanted) > (vector).capacity && ((vector).items = gw_vector_grow(pool, (vector).items, &(vector).capacity, \
                                                                             wanted, sizeof *(vector).items))))

// The place of a new last item:  *GW_APPEND(pool, numbers) = 7;
#define GW_APPEND(pool, vector) (GW_RESERVE(pool, vector, (vector).count + 1), &(vector).items[(vector).count++])

#define GW_LAST(vector) ((vector).items[(vector).count - 1])
#define GW_INDEX_OF(vector, item) ((uint32_t)((item) - (vector).items))

// A loop over pointers to the items. Its body must not grow the vector.
#define GW_EACH(item, vector)                                                                                   \
    for (__typeof__(*(vector).items) *item = (vector).items, *item##_end = item ? item + (vector).count : item; \
         item != item##_end; item++)
