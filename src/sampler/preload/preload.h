/* What the files of libprofkit-preload share. */
#ifndef PK_SAMPLER_PRELOAD_H
#define PK_SAMPLER_PRELOAD_H

#include <dlfcn.h>
#include <signal.h>

#include "sampler/heap/heap.h"

/* Joins or starts the recording, the first time. Other libraries' constructors run before ours and allocate, so every
 * wrapper calls this. False until that is done. */
bool pk_preload_ready(void);

struct pk_next {
    const char *name;
    void *_Atomic address;
};

static inline void *pk_next_address(struct pk_next *next) {
    if (PK_UNLIKELY(!pk_peek(&next->address)))
        pk_poke(&next->address, dlsym(RTLD_NEXT, next->name));
    return pk_peek(&next->address);
}

/* The definition of `name` that this library hides. The linker gathers every use, so that the constructor can look
 * them all up: later, dlsym could run in a signal handler, or wait for a thread that is inside dlopen. */
#define PK_NEXT(name)                                                                                                  \
    __extension__({                                                                                                    \
        __attribute__((section("pk_next"), used)) static struct pk_next next = {#name, NULL};                          \
        (__typeof__(&(name)))pk_next_address(&next);                                                                   \
    })

/* These do nothing the second time. */
void pk_preload_find_allocator(void);
void pk_preload_find_operators(void);

/* `set`, or `copy` filled with it less the tick signal. */
const sigset_t *pk_preload_without_tick(const sigset_t *set, sigset_t *copy);

/* The allocator's own functions. */
struct pk_allocator {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
};

extern struct pk_allocator pk_real;

/* Whether the program's calls of `malloc` come to this library. They do not if it defines its own. */
bool pk_preload_sees_malloc(void);

/* Counts a block that the allocator has returned, and passes it on. */
void *pk_preload_allocated(void *block, size_t size, struct pk_site site);

/* The block that the function above was last given on this thread. */
extern PK_THREAD_LOCAL void *volatile pk_preload_last_block;

void pk_preload_note_free(void *block);

static inline void pk_preload_freeing(void *block) {
    if (PK_UNLIKELY(pk_live_may_hold(block)))
        pk_preload_note_free(block);
    else
        profkit_thread_.freed = 1;
}

#endif
