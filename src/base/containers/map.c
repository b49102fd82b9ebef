#include "base/containers/map.h"

#include "base/containers/vec.h"

static struct pk_digest digest_of(uint64_t key) {
    return (struct pk_digest){.check = key, .hash = pk_hash_number(key)};
}

uint32_t pk_map_get(const struct pk_map *map, uint64_t key) {
    return pk_map_get_digest(map, digest_of(key));
}

static bool grow(struct pk_map *map, struct pk_error *err) {
    struct pk_map larger = {.capacity = map->capacity ? map->capacity * 2 : 64, .count = map->count};
    if (!pk_array_new(larger.slots, larger.capacity, err))
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].id)
            *pk_map_slot(&larger, (struct pk_digest){map->slots[i].check, map->slots[i].hash}) = map->slots[i];
    free(map->slots);
    *map = larger;
    return true;
}

bool pk_map_set_digest(struct pk_map *map, struct pk_digest key, uint32_t id, struct pk_error *err) {
    if (map->count >= map->capacity / 8 * 5 && !grow(map, err))
        return false;
    struct pk_map_slot *slot = pk_map_slot(map, key);
    map->count += !slot->id;
    *slot = (struct pk_map_slot){.check = key.check, .hash = key.hash, .id = id};
    return true;
}

bool pk_map_set(struct pk_map *map, uint64_t key, uint32_t id, struct pk_error *err) {
    return pk_map_set_digest(map, digest_of(key), id, err);
}

uint32_t pk_map_remove(struct pk_map *map, uint64_t key) {
    if (!map->count)
        return 0;
    size_t mask = map->capacity - 1, hole = (size_t)(pk_map_slot(map, digest_of(key)) - map->slots);
    uint32_t id = map->slots[hole].id;
    if (!id)
        return 0;
    /* Later entries of the cluster move up unless that would put them before their home slot. */
    for (size_t at = (hole + 1) & mask; map->slots[at].id; at = (at + 1) & mask) {
        size_t home = map->slots[at].hash & mask;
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
