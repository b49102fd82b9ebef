/* Heap events, from `malloc` and from a runtime's hooks alike. Every function may change `errno`. */
#ifndef PK_SAMPLER_HEAP_HEAP_H
#define PK_SAMPLER_HEAP_HEAP_H

#include "sampler/arch.h"
#include "sampler/heap/pools.h"

/* Draws the calling thread's countdowns again if the epoch has changed. */
void pk_heap_refresh_countdowns(void);

/* Counts `size` bytes down, and returns how many sampling points fall in them. */
uint64_t pk_heap_count_down(size_t size);
/* The same for pk_sole_thread. */
uint64_t pk_heap_count_down_sole(size_t size);

/* Records a block that pk_heap_count_down has picked. */
void pk_heap_alloc(struct profkit_pool *pool, const void *address, size_t size, uint64_t samples, uint32_t flags,
                   const struct pk_site *site);

/* Call it before the memory is released, so that no other thread can have the address yet. */
void pk_heap_free(struct profkit_pool *pool, const void *address);

/* pk_heap_free for the pools that are `by_address`. pk_heap_reclaim takes it back, for a `realloc` that has failed. */
struct pk_heap_claim {
    uintptr_t address; /* 0 if the block was not recorded */
    size_t size;
    uint64_t time_ns;
};

/* `successor` is the size of the block that takes its place, or 0. */
struct pk_heap_claim pk_heap_release(const void *address, size_t successor);
/* For an address that may also be of a pool that `is_unlisted`. */
struct pk_heap_claim pk_heap_release_unlisted(const void *address, size_t successor);
void pk_heap_reclaim(const struct pk_heap_claim *claim);
/* Has the search for lost blocks look at this much of a block. No event is recorded. */
void pk_heap_widen(const void *address, size_t size);

/* `samples` is what pk_heap_count_down gave for the `added` bytes, and may be 0. */
void pk_heap_grow(struct profkit_pool *pool, const void *from, const void *to, size_t added, uint64_t samples,
                  uint32_t flags, const struct pk_site *site);
void pk_heap_move(struct profkit_pool *pool, const void *from, const void *to, bool promote);
void pk_heap_discard(struct profkit_pool *pool);
void pk_heap_sweep_young(struct profkit_pool *pool);
void pk_heap_visit(struct profkit_pool *pool, bool only_young, profkit_visitor *visitor, void *context);

#endif
