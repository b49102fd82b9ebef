#include "base/map.h"

#include "base/index.h"
#include "base/vec.h"

/* The slot that holds `key`, or the empty one where it belongs. */
static struct pk_map_slot *find(const struct pk_map *map, uint64_t key) {
    size_t mask = map->capacity - 1, at = pk_hash_number(key) & mask;
    while (map->slots[at].id && map->slots[at].key != key)
        at = (at + 1) & mask;
    return &map->slots[at];
}

uint32_t pk_map_get(const struct pk_map *map, uint64_t key) {
    return map->count ? find(map, key)->id : 0;
}

static bool grow(struct pk_map *map, struct pk_error *err) {
    struct pk_map larger = {.capacity = map->capacity ? map->capacity * 2 : 64, .count = map->count};
    if (!pk_array_new(larger.slots, larger.capacity, err))
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].id)
            *find(&larger, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = larger;
    return true;
}

bool pk_map_set(struct pk_map *map, uint64_t key, uint32_t id, struct pk_error *err) {
    if (map->count >= map->capacity / 2 && !grow(map, err))
        return false;
    struct pk_map_slot *slot = find(map, key);
    map->count += !slot->id;
    *slot = (struct pk_map_slot){.key = key, .id = id};
    return true;
}

uint32_t pk_map_remove(struct pk_map *map, uint64_t key) {
    if (!map->count)
        return 0;
    size_t mask = map->capacity - 1, hole = (size_t)(find(map, key) - map->slots);
    uint32_t id = map->slots[hole].id;
    if (!id)
        return 0;
    /* Later entries of the cluster move up unless that would put them before their home slot. */
    for (size_t at = (hole + 1) & mask; map->slots[at].id; at = (at + 1) & mask) {
        size_t home = pk_hash_number(map->slots[at].key) & mask;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].id = 0;
    map->count--;
    return id;
}

void pk_map_fini(struct pk_map *map) {
    free(map->slots);
    *map = (struct pk_map){0};
}
