#include "base/map.h"

#include "base/hash.h"

static struct gw_map_slot *find_slot(const struct gw_map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t at = gw_hash_word(key) & mask;

    while (map->slots[at].used && map->slots[at].key != key) {
        at = (at + 1) & mask;
    }
    return &map->slots[at];
}

static void grow(struct gw_pool *pool, struct gw_map *map)
{
    struct gw_map grown = {.count = map->count, .capacity = gw_max_size(16, map->capacity * 2)};

    grown.slots = GW_NEW_ARRAY(pool, struct gw_map_slot, grown.capacity);
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].used) {
            *find_slot(&grown, map->slots[i].key) = map->slots[i];
        }
    }
    gw_release(map->slots);
    *map = grown;
}

uint32_t gw_map_get(const struct gw_map *map, uint64_t key)
{
    const struct gw_map_slot *slot = map->count ? find_slot(map, key) : NULL;

    return slot && slot->used ? slot->value : GW_NONE;
}

uint32_t *gw_map_at(struct gw_pool *pool, struct gw_map *map, uint64_t key)
{
    if (map->count * 2 >= map->capacity) {
        grow(pool, map);
    }
    struct gw_map_slot *slot = find_slot(map, key);

    if (!slot->used) {
        *slot = (struct gw_map_slot){key, GW_NONE, true};
        map->count++;
    }
    return &slot->value;
}
