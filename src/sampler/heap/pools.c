#include "sampler/heap/pools.h"

#include <string.h>

#include "sampler/api/consumers.h"
#include "sampler/heap/addresses.h"
#include "sampler/memory.h"

enum { POOL_BUCKETS = 256, MAX_SOURCES = 1024 };

struct profkit_pool pk_default_pool = {.name = "default"}, pk_malloc_pool = {.name = "malloc", .by_address = true};

/* Pools and sources are only ever added, under the lock, and are read without it. */
static pk_lock names_lock;
static struct profkit_pool *_Atomic named_pools[POOL_BUCKETS];
static const char *_Atomic sources[MAX_SOURCES] = {"normal", "marshal", "custom"};

static const char *copy_name(const char *name) {
    size_t length = strlen(name);
    char *copy = pk_memory_new(length + 1);
    return copy ? memcpy(copy, name, length + 1) : NULL;
}

struct profkit_pool *pk_pool_get(const char *name) {
    if (!name)
        return NULL;
    if (strcmp(name, pk_default_pool.name) == 0)
        return &pk_default_pool;
    struct profkit_pool *_Atomic *bucket = &named_pools[pk_hash(name, strlen(name)) % POOL_BUCKETS];
    pk_lock_acquire(&names_lock);
    struct profkit_pool *pool = *bucket;
    while (pool && strcmp(pool->name, name) != 0)
        pool = pool->next;
    const char *copy = pool ? NULL : copy_name(name);
    if (copy)
        pool = pk_memory_new(sizeof *pool);
    if (copy && pool) {
        pool->name = copy;
        pool->next = *bucket;
        *bucket = pool;
    }
    pk_lock_release(&names_lock);
    return pool;
}

uint32_t pk_source_get(const char *name) {
    if (!name)
        return PROFKIT_SOURCE_CUSTOM;
    pk_lock_acquire(&names_lock);
    uint32_t source = 0;
    while (source < MAX_SOURCES && sources[source] && strcmp(sources[source], name) != 0)
        source++;
    if (source < MAX_SOURCES && !sources[source])
        sources[source] = copy_name(name);
    pk_lock_release(&names_lock);
    return source < MAX_SOURCES && sources[source] ? source : PROFKIT_SOURCE_CUSTOM;
}

const char *pk_source_name(uint32_t source) {
    return sources[source < MAX_SOURCES && sources[source] ? source : PROFKIT_SOURCE_CUSTOM];
}

static void for_each_pool(void (*visit)(struct profkit_pool *pool)) {
    visit(&pk_default_pool);
    for (size_t bucket = 0; bucket < POOL_BUCKETS; bucket++)
        for (struct profkit_pool *pool = named_pools[bucket]; pool; pool = pool->next)
            visit(pool);
}

static void clear_pool(struct profkit_pool *pool) {
    struct pk_live_batch batch;
    pk_live_take_all(pool, false, &batch);
    for (struct pk_live_block block; pk_live_batch_next(&batch, &block);)
        pk_tracked_unref(block.tracked);
}

void pk_pools_clear(void) {
    for_each_pool(clear_pool);
}

static void abandon_tables(struct profkit_pool *pool) {
    memset(pool->shards, 0, sizeof pool->shards);
}

void pk_pools_reset(void) {
    names_lock = false;
    for_each_pool(abandon_tables);
    pk_addresses_reset();
}
