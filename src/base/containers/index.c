#include "base/containers/index.h"

#include "base/containers/vec.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint32_t pk_hash_bytes(const void *bytes, size_t length) {
    return (uint32_t)XXH3_64bits(bytes, length);
}

struct pk_digest pk_digest_bytes(const void *bytes, size_t length) {
    XXH128_hash_t wide = XXH3_128bits(bytes, length);
    return (struct pk_digest){.check = wide.low64, .hash = (uint32_t)wide.high64};
}

static void place(struct pk_slot *slots, uint32_t mask, struct pk_slot slot) {
    uint32_t at = slot.hash & mask;
    while (slots[at].id)
        at = (at + 1) & mask;
    slots[at] = slot;
}

static bool grow(struct pk_index *index, struct pk_error *err) {
    if (index->mask >= UINT32_MAX / 2)
        return pk_fail_memory(err);
    uint32_t mask = index->slots ? index->mask * 2 + 1 : 63;
    struct pk_slot *slots;
    if (!pk_array_new(slots, (size_t)mask + 1, err))
        return false;
    for (size_t i = 0; index->slots && i <= index->mask; i++)
        if (index->slots[i].id)
            place(slots, mask, index->slots[i]);
    free(index->slots);
    index->slots = slots;
    index->mask = mask;
    return true;
}

bool pk_index_add(struct pk_index *index, uint32_t hash, uint32_t id, struct pk_error *err) {
    if (index->count >= index->mask / 8 * 5 && !grow(index, err))
        return false;
    place(index->slots, index->mask, (struct pk_slot){.hash = hash, .id = id});
    index->count++;
    return true;
}

void pk_index_fini(struct pk_index *index) {
    free(index->slots);
    *index = (struct pk_index){0};
}
