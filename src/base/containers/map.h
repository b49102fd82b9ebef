/* A map to a 32-bit id that is not 0. A zeroed map is empty. Its keys are either any 64-bit numbers, or the digests of
 * bytes: looking one of those up misses the cache once, where comparing the bytes would miss it three times. */
#ifndef PK_BASE_CONTAINERS_MAP_H
#define PK_BASE_CONTAINERS_MAP_H

#include "base/containers/index.h"

struct pk_map {
    struct pk_map_slot {
        uint64_t check;
        uint32_t hash, id; /* the id is 0 in an empty slot */
    } * slots;
    size_t capacity, count;
};

/* The key's id, or 0. */
uint32_t pk_map_get(const struct pk_map *map, uint64_t key);
/* These add or replace. Failure leaves the map unchanged. */
PK_MUST_USE bool pk_map_set(struct pk_map *map, uint64_t key, uint32_t id, struct pk_error *err);
PK_MUST_USE bool pk_map_set_digest(struct pk_map *map, struct pk_digest key, uint32_t id, struct pk_error *err);
/* Returns the id that the key had, or 0. */
uint32_t pk_map_remove(struct pk_map *map, uint64_t key);
void pk_map_fini(struct pk_map *map);

/* The slot that holds `key`, or the empty one where it belongs. The map must have slots. */
static inline struct pk_map_slot *pk_map_slot(const struct pk_map *map, struct pk_digest key) {
    size_t mask = map->capacity - 1, at = key.hash & mask;
    while (map->slots[at].id && (map->slots[at].check != key.check || map->slots[at].hash != key.hash))
        at = (at + 1) & mask;
    return &map->slots[at];
}

static inline uint32_t pk_map_get_digest(const struct pk_map *map, struct pk_digest key) {
    return map->count ? pk_map_slot(map, key)->id : 0;
}

/* Asks for the memory that a lookup of the digest `key` will read. */
#define pk_map_prefetch_digest(map, key)                                                                               \
    __builtin_prefetch((map)->count ? &(map)->slots[(key).hash & ((map)->capacity - 1)] : NULL)

#endif
