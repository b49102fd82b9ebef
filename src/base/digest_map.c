#include "base/digest_map.h"

#include "base/vec.h"

static void place(const struct pk_digest_map *map, struct pk_digest_slot slot) {
    *pk_digest_map_slot(map, (struct pk_digest){.check = slot.check, .hash = slot.hash}) = slot;
}

static bool grow(struct pk_digest_map *map, struct pk_error *err) {
    struct pk_digest_map larger = {.capacity = map->capacity ? map->capacity * 2 : 64, .count = map->count};
    if (!pk_array_new(larger.slots, larger.capacity, err))
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].id)
            place(&larger, map->slots[i]);
    free(map->slots);
    *map = larger;
    return true;
}

bool pk_digest_map_add(struct pk_digest_map *map, struct pk_digest key, uint32_t id, struct pk_error *err) {
    if (map->count >= map->capacity / 8 * 5 && !grow(map, err))
        return false;
    place(map, (struct pk_digest_slot){.check = key.check, .hash = key.hash, .id = id});
    map->count++;
    return true;
}

void pk_digest_map_fini(struct pk_digest_map *map) {
    free(map->slots);
    *map = (struct pk_digest_map){0};
}
