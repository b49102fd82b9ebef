/* What the wrappers of allocation functions share. All of it preserves `errno`. */
#ifndef PK_SAMPLER_PRELOAD_ALLOCATOR_H
#define PK_SAMPLER_PRELOAD_ALLOCATOR_H

#include <link.h>

#include "sampler/heap/heap.h"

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

/* Fills `pk_real`. Does nothing the second time. */
void pk_preload_find_allocator(void);

/* Whether the program's calls of `malloc` come to this library. They do not if it defines its own. */
bool pk_preload_sees_malloc(void);

/* Wraps the further entry points of the allocators that came with the program. */
void pk_allocators_adopt(void);
/* Likewise, if this module, which has just mapped memory, is an allocator that came with a plugin. */
void pk_allocators_adopt_late(const struct link_map *module);
/* Whether it is jemalloc, tcmalloc or mimalloc. */
bool pk_allocator_is_known(const struct link_map *module);

/* Makes a search that passes this library by, and finds `original`, end at the wrapper that calls that. */
void pk_preload_divert(const char *name, void *original, void *wrapper);
void pk_preload_divert_malloc(void);

/* Counts an allocation down. If this is false, the block goes to pk_preload_allocated. */
static inline bool pk_preload_passes(size_t size) {
    if (PK_UNLIKELY(size >= profkit_thread_.bytes_left))
        return false;
    profkit_thread_.bytes_left -= size;
    return true;
}

/* Counts a block that the allocator has returned, and passes it on. */
void *pk_preload_allocated(void *block, size_t size, struct pk_site site);

/* Whether the function above was given a block when this thread last called it. */
extern PK_THREAD_LOCAL volatile bool pk_preload_got_block;

/* Whether this thread is in a call of an allocator that is none of the known ones. */
bool pk_preload_is_inside_allocator(void);

struct pk_heap_claim pk_preload_note_free(void *block, size_t successor);

/* A resize records the free of the old block first, and takes that back if it fails. */
static inline struct pk_heap_claim pk_preload_begin_resize(void *block, size_t size) {
    if (PK_UNLIKELY(pk_live_may_hold(block)))
        return pk_preload_note_free(block, size);
    profkit_thread_.freed = 1;
    return (struct pk_heap_claim){0};
}

void pk_preload_undo_resize(const struct pk_heap_claim *claim);

static inline void pk_preload_freeing(void *block) {
    pk_preload_begin_resize(block, 0);
}

#endif
