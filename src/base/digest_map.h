/* A map from bytes to a 32-bit id that is not 0. It keeps their digest in place of the bytes, so a lookup misses the
 * cache once where comparing them would miss it three times. A zeroed map is empty. */
#ifndef PK_BASE_DIGEST_MAP_H
#define PK_BASE_DIGEST_MAP_H

#include "base/index.h"

struct pk_digest_map {
    struct pk_digest_slot {
        uint64_t check;
        uint32_t hash, id; /* the id is 0 in an empty slot */
    } * slots;
    size_t capacity, count;
};

/* The slot that holds `key`, or the empty one where it belongs. The map must have slots. */
static inline struct pk_digest_slot *pk_digest_map_slot(const struct pk_digest_map *map, struct pk_digest key) {
    size_t mask = map->capacity - 1, at = key.hash & mask;
    while (map->slots[at].id && (map->slots[at].check != key.check || map->slots[at].hash != key.hash))
        at = (at + 1) & mask;
    return &map->slots[at];
}

/* The key's id, or 0. */
static inline uint32_t pk_digest_map_get(const struct pk_digest_map *map, struct pk_digest key) {
    return map->count ? pk_digest_map_slot(map, key)->id : 0;
}

/* Asks for the memory that a lookup of `key` will read. */
#define pk_digest_map_prefetch(map, key)                                                                               \
    __builtin_prefetch((map)->count ? &(map)->slots[(key).hash & ((map)->capacity - 1)] : NULL)

/* Adds a key that is new. Failure leaves the map unchanged. */
PK_MUST_USE bool pk_digest_map_add(struct pk_digest_map *map, struct pk_digest key, uint32_t id, struct pk_error *err);
void pk_digest_map_fini(struct pk_digest_map *map);

#endif
