/* The table of the sampled blocks that are live in a pool. Thread-safe, but not for signal handlers. */
#ifndef PK_SAMPLER_HEAP_LIVE_H
#define PK_SAMPLER_HEAP_LIVE_H

#include "profkit/profkit.h"
#include "sampler/os.h"

/* 63 shards and the pool's own members fill one page. */
enum { PK_SHARDS = 63, PK_FILTER_SIZE = 1 << 18 };

struct pk_live_block {
    uintptr_t address; /* 0 marks an empty slot */
    uint64_t id;
    uint64_t time_ns; /* of its last event */
    struct pk_tracked *tracked;
    uint32_t source;
    bool young;
    bool moved; /* since the last sweep */
};

struct pk_live_table {
    struct pk_live_block *slots;
    uint32_t count, capacity;
};

struct profkit_pool {
    const char *name;
    struct profkit_pool *next;
    bool by_address; /* its blocks never move or lie in another's, so they are kept in addresses.h and not here */
    /* It is `by_address`, and its owner knows which addresses are its blocks. Exact mode then keeps them nowhere. */
    bool is_unlisted;
    struct {
        _Alignas(64) pk_lock lock;
        struct pk_live_table generations[2]; /* old, young: a minor collection must not scan the old blocks */
    } shards[PK_SHARDS];
};

/* Counts the live blocks of all pools by address, so that the usual free is one load. An entry covers 256 bytes, so
 * that a small heap touches few cache lines of it. */
extern _Atomic uint8_t pk_live_filter[PK_FILTER_SIZE];

static inline _Atomic uint8_t *pk_live_counter(uintptr_t address) {
    return &pk_live_filter[(address >> 8) % PK_FILTER_SIZE];
}

static inline bool pk_live_may_hold(const void *block) {
    return pk_peek(pk_live_counter((uintptr_t)block));
}

/* A counter that saturates stays so. Zero stays too: a batch can outlive the session that counted its blocks. */
static inline void pk_live_count(uintptr_t address, int change) {
    _Atomic uint8_t *counter = pk_live_counter(address);
    uint8_t seen = pk_peek(counter);
    while (seen != UINT8_MAX && seen + change >= 0 &&
           !atomic_compare_exchange_weak(counter, &seen, (uint8_t)(seen + change)))
        continue;
}

/* By megabyte, so that threads with heaps of their own rarely share a lock. */
static inline size_t pk_live_shard(uintptr_t address) {
    return (uint32_t)(address >> 20) % PK_SHARDS;
}

/* The capacity is mixed in because filling a small table in the order of a large one is otherwise quadratic. */
static inline uint32_t pk_live_home(uintptr_t address, uint32_t capacity) {
    uint64_t hash = address * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32 ^ capacity) * UINT64_C(0xd6e8feb86659fd93);
    return (uint32_t)(hash >> 32) & (capacity - 1);
}

/* Exact mode looks every free up, and so spares itself the counting. No block may be live. */
void pk_live_suspect_all(bool on);

/* False if memory ran out. A block that had the same address comes back in `*displaced`; else its address is 0. */
bool pk_live_put(struct profkit_pool *pool, const struct pk_live_block *block, struct pk_live_block *displaced);

/* Removes a block. False if it is not there. */
bool pk_live_take(struct profkit_pool *pool, uintptr_t address, struct pk_live_block *block);

/* Blocks that have left their pool together, and may be put back one at a time. */
struct pk_live_batch {
    struct pk_live_table tables[2 * PK_SHARDS];
    size_t count, slot;
};

void pk_live_take_all(struct profkit_pool *pool, bool only_young, struct pk_live_batch *batch);

/* Must be called until it returns false, which frees the batch. */
bool pk_live_batch_next(struct pk_live_batch *batch, struct pk_live_block *block);

#endif
