/* The `malloc` family. The usual call subtracts its size from the thread's countdown and jumps to the allocator. The
 * countdown starts at 0, so a thread's first call takes the slow path, which sets everything up. */
#include <malloc.h>
#include <stdlib.h>

#include "sampler/preload/preload.h"
#include "sampler/thread.h"

#define SLOW_PATH static __attribute__((noinline))

static void first_free(void *block) {
    pk_preload_find_allocator();
    if (pk_real.free != first_free)
        pk_real.free(block);
}

struct pk_allocator pk_real = {.free = first_free};

void pk_preload_find_allocator(void) {
    /* Should dlsym allocate, it is refused, which it survives. */
    static PK_THREAD_LOCAL volatile bool finding;
    if (PK_LIKELY(pk_real.malloc) || finding)
        return;
    finding = true;
    pk_real.free = PK_NEXT(free);
    pk_real.calloc = PK_NEXT(calloc);
    pk_real.realloc = PK_NEXT(realloc);
    pk_real.posix_memalign = PK_NEXT(posix_memalign);
    pk_real.aligned_alloc = PK_NEXT(aligned_alloc);
    pk_real.memalign = PK_NEXT(memalign);
    pk_real.valloc = PK_NEXT(valloc);
    pk_real.pvalloc = PK_NEXT(pvalloc);
    atomic_thread_fence(memory_order_release);
    pk_real.malloc = PK_NEXT(malloc);
    finding = false;
}

static bool has_allocator(void) {
    if (PK_UNLIKELY(!pk_real.malloc))
        pk_preload_find_allocator();
    return pk_real.malloc;
}

static inline bool passes_unsampled(size_t size) {
    if (PK_UNLIKELY(size >= profkit_thread_.bytes_left))
        return false;
    profkit_thread_.bytes_left -= size;
    return true;
}

PK_THREAD_LOCAL void *volatile pk_preload_last_block;

bool pk_preload_sees_malloc(void) {
    void *(*allocate)(size_t) = (void *(*)(size_t))dlsym(RTLD_DEFAULT, "malloc");
    void (*release)(void *) = (void (*)(void *))dlsym(RTLD_DEFAULT, "free");
    pk_preload_last_block = NULL;
    release(allocate(1));
    return pk_preload_last_block;
}

void *pk_preload_allocated(void *block, size_t size, struct pk_site site) {
    int saved_errno = errno;
    pk_preload_last_block = block;
    if (block && pk_preload_ready()) {
        /* Finds threads that libc started without pthread_create. */
        if (PK_UNLIKELY(!pk_self.record) && pk_session.on)
            pk_thread_get();
        uint64_t samples = pk_heap_count_down(size);
        if (samples)
            pk_heap_alloc(&pk_malloc_pool, block, size, samples, PROFKIT_SOURCE_NORMAL, &site);
    }
    errno = saved_errno;
    return block;
}

void pk_preload_note_free(void *block) {
    int saved_errno = errno;
    pk_heap_free(&pk_malloc_pool, block);
    errno = saved_errno;
}

SLOW_PATH void *slow_malloc(size_t size) {
    return has_allocator() ? pk_preload_allocated(pk_real.malloc(size), size, PK_CALL_SITE()) : NULL;
}

PK_EXPORT void *malloc(size_t size) {
    return passes_unsampled(size) ? pk_real.malloc(size) : slow_malloc(size);
}

SLOW_PATH void slow_free(void *block) {
    /* The allocator will want the block's header, and that miss can overlap the table's. */
    __builtin_prefetch((char *)block - sizeof(size_t), 1);
    pk_preload_note_free(block);
    pk_real.free(block);
}

PK_EXPORT void free(void *ptr) {
    if (PK_UNLIKELY(pk_live_may_hold(ptr))) {
        slow_free(ptr);
    } else if (PK_LIKELY(ptr)) {
        profkit_thread_.freed = 1;
        pk_real.free(ptr);
    }
}

SLOW_PATH void *slow_calloc(size_t count, size_t size) {
    return has_allocator() ? pk_preload_allocated(pk_real.calloc(count, size), count * size, PK_CALL_SITE()) : NULL;
}

/* If the product wraps, the allocator refuses, and the countdown has lost some bytes, which does not bias it. */
PK_EXPORT void *calloc(size_t nmemb, size_t size) {
    return passes_unsampled(nmemb * size) ? pk_real.calloc(nmemb, size) : slow_calloc(nmemb, size);
}

SLOW_PATH void *slow_realloc(void *old, size_t size) {
    if (!has_allocator())
        return NULL;
    struct pk_live_block entry;
    int saved_errno = errno;
    bool tracked = pk_live_may_hold(old) && pk_heap_begin_free(&pk_malloc_pool, old, &entry);
    errno = saved_errno;
    void *block = pk_real.realloc(old, size);
    saved_errno = errno;
    if (tracked)
        pk_heap_end_free(&pk_malloc_pool, &entry, block || !size);
    profkit_thread_.freed = 1;
    errno = saved_errno;
    return pk_preload_allocated(block, size, PK_CALL_SITE());
}

static inline void *reallocate(void *old, size_t size) {
    if (PK_UNLIKELY(pk_live_may_hold(old)) || !passes_unsampled(size))
        return slow_realloc(old, size);
    profkit_thread_.freed = 1;
    return pk_real.realloc(old, size);
}

PK_EXPORT void *realloc(void *ptr, size_t size) {
    return reallocate(ptr, size);
}

PK_EXPORT void *reallocarray(void *ptr, size_t nmemb, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(nmemb, size, &bytes)) {
        errno = ENOMEM;
        return NULL;
    }
    return reallocate(ptr, bytes);
}

PK_EXPORT int posix_memalign(void **memptr, size_t alignment, size_t size) {
    int error = has_allocator() ? pk_real.posix_memalign(memptr, alignment, size) : ENOMEM;
    if (!error && !passes_unsampled(size))
        pk_preload_allocated(*memptr, size, PK_CALL_SITE());
    return error;
}

#define COUNTED(call, size)                                                                                            \
    (!has_allocator() ? NULL : passes_unsampled(size) ? (call) : pk_preload_allocated(call, size, PK_CALL_SITE()))

PK_EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    return COUNTED(pk_real.aligned_alloc(alignment, size), size);
}

PK_EXPORT void *memalign(size_t alignment, size_t size) {
    return COUNTED(pk_real.memalign(alignment, size), size);
}

PK_EXPORT void *valloc(size_t size) {
    return COUNTED(pk_real.valloc(size), size);
}

PK_EXPORT void *pvalloc(size_t size) {
    return COUNTED(pk_real.pvalloc(size), size);
}
