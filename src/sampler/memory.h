/* The sampler's own allocator. The host's cannot be used: it may be the very code that calls a hook, with its locks
 * held. Thread-safe, but not for signal handlers. */
#ifndef PK_SAMPLER_MEMORY_H
#define PK_SAMPLER_MEMORY_H

#include <stddef.h>

/* Zeroed, and aligned to a cache line. NULL on failure. */
void *pk_memory_new(size_t bytes);

/* `bytes` is what was asked for. */
void pk_memory_free(void *block, size_t bytes);

/* In a forked child, where another thread may have been half way through a call. */
void pk_memory_reset(void);

#endif
