/* A hash index over an array that the caller keeps: it finds the ids of items whose hash matches, and the caller
 * compares them. A zeroed index is empty. Ids are not 0.
 *
 *     struct pk_probe probe = pk_index_probe(&index, hash);
 *     while ((id = pk_index_next(&index, &probe)))
 *         if (same(items[id], wanted))
 *             return id;
 */
#ifndef PK_BASE_CONTAINERS_INDEX_H
#define PK_BASE_CONTAINERS_INDEX_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct pk_index {
    struct pk_slot {
        uint32_t hash, id;
    } * slots;
    uint32_t mask, count;
};

struct pk_probe {
    uint32_t hash, at;
};

uint32_t pk_hash_bytes(const void *bytes, size_t length);

/* 96 bits: enough to stand for the bytes. Among the most names that a run may have, two share one in 10^15 runs. */
struct pk_digest {
    uint64_t check;
    uint32_t hash;
};
struct pk_digest pk_digest_bytes(const void *bytes, size_t length);

static inline uint32_t pk_hash_number(uint64_t value) {
    value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15;
    value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9;
    return (uint32_t)(value >> 32);
}

static inline uint64_t pk_pair(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

static inline struct pk_probe pk_index_probe(const struct pk_index *index, uint32_t hash) {
    return (struct pk_probe){.hash = hash, .at = hash & index->mask};
}

/* The next id with the probe's hash, or 0. */
static inline uint32_t pk_index_next(const struct pk_index *index, struct pk_probe *probe) {
    if (!index->slots)
        return 0;
    for (;;) {
        struct pk_slot slot = index->slots[probe->at];
        probe->at = (probe->at + 1) & index->mask;
        if (!slot.id || slot.hash == probe->hash)
            return slot.id;
    }
}

/* Failure leaves the index unchanged. */
PK_MUST_USE bool pk_index_add(struct pk_index *index, uint32_t hash, uint32_t id, struct pk_error *err);
void pk_index_fini(struct pk_index *index);

#endif
