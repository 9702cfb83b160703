// A hash map from 64-bit keys to indexes. All zeros is an empty map.
#pragma once

#include "base/pool.h"

struct gw_map_slot {
    uint64_t key;
    uint32_t value;
    bool used;
};

struct gw_map {
    struct gw_map_slot *slots;
    size_t count, capacity;
};

// GW_NONE if the key is absent.
uint32_t gw_map_get(const struct gw_map *map, uint64_t key);

// The place of the key's value, which is GW_NONE for a new key. It is valid until the next call.
uint32_t *gw_map_at(struct gw_pool *pool, struct gw_map *map, uint64_t key);
