/* The pools and sources of a process, by name. Thread-safe, but not for signal handlers. */
#ifndef PK_SAMPLER_HEAP_POOLS_H
#define PK_SAMPLER_HEAP_POOLS_H

#include "sampler/heap/live.h"

extern struct profkit_pool pk_default_pool, pk_malloc_pool;

struct profkit_pool *pk_pool_get(const char *name);
uint32_t pk_source_get(const char *name);
const char *pk_source_name(uint32_t source);

/* Empties every pool, once the session has closed. */
void pk_pools_clear(void);

/* The same in a forked child, without reading the tables. */
void pk_pools_reset(void);

#endif
