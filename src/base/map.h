/* A map from any 64-bit key to a 32-bit id that is not 0. A zeroed map is empty. */
#ifndef PK_BASE_MAP_H
#define PK_BASE_MAP_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct pk_map {
    struct pk_map_slot {
        uint64_t key;
        uint32_t id; /* 0 in an empty slot */
    } * slots;
    size_t capacity, count;
};

/* The key's id, or 0. */
uint32_t pk_map_get(const struct pk_map *map, uint64_t key);
/* Adds or replaces. Failure leaves the map unchanged. */
PK_MUST_USE bool pk_map_set(struct pk_map *map, uint64_t key, uint32_t id, struct pk_error *err);
/* Returns the id that the key had, or 0. */
uint32_t pk_map_remove(struct pk_map *map, uint64_t key);
void pk_map_fini(struct pk_map *map);

#endif
