/* The `malloc` family. The usual call subtracts its size from the thread's countdown and jumps to the allocator. The
 * countdown starts at 0, so a thread's first call takes the slow path, which sets everything up. */
#include <gnu/libc-version.h>
#include <malloc.h>
#include <stdlib.h>

#include "sampler/preload/preload.h"
#include "sampler/preload/rebind.h"
#include "sampler/thread.h"

#define SLOW_PATH static PK_OUT_OF_LINE

static void first_free(void *block) {
    pk_preload_find_allocator();
    if (pk_real.free != first_free)
        pk_real.free(block);
}

struct pk_allocator pk_real = {.free = first_free};

/* An allocator that we do not know may build one function on another, as `calloc` on `malloc`, and so come back here.
 * While it runs, the countdown is out of reach. */
static struct pk_allocator found;
static PK_THREAD_LOCAL volatile bool is_inside_allocator;

#define SHIELD(type, name, parameters, arguments)                                                                      \
    static type shielded_##name parameters {                                                                           \
        uint64_t bytes_left = profkit_thread_.bytes_left;                                                              \
        bool was_inside = is_inside_allocator;                                                                         \
        profkit_thread_.bytes_left = UINT64_MAX;                                                                       \
        is_inside_allocator = true;                                                                                    \
        type result = found.name arguments;                                                                            \
        is_inside_allocator = was_inside;                                                                              \
        profkit_thread_.bytes_left = bytes_left;                                                                       \
        return result;                                                                                                 \
    }

/* `malloc` comes last, since setting it says that the rest are set. */
#define ALLOCATING_FUNCTIONS(X)                                                                                        \
    X(void *, calloc, (size_t count, size_t size), (count, size))                                                      \
    X(void *, realloc, (void *block, size_t size), (block, size))                                                      \
    X(int, posix_memalign, (void **block, size_t alignment, size_t size), (block, alignment, size))                    \
    X(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))                                       \
    X(void *, memalign, (size_t alignment, size_t size), (alignment, size))                                            \
    X(void *, valloc, (size_t size), (size))                                                                           \
    X(void *, pvalloc, (size_t size), (size))                                                                          \
    X(void *, malloc, (size_t size), (size))

ALLOCATING_FUNCTIONS(SHIELD)

static bool may_come_back(void *function) {
    const struct link_map *module = pk_rebind_module(function);
    return module && module != pk_rebind_module(gnu_get_libc_version()) && !pk_allocator_is_known(module);
}

#define FIND(type, name, parameters, arguments)                                                                        \
    found.name = PK_NEXT(name);                                                                                        \
    atomic_thread_fence(memory_order_release);                                                                         \
    pk_real.name = may_come_back((void *)found.name) ? shielded_##name : found.name;

void pk_preload_find_allocator(void) {
    /* Should dlsym allocate, it is refused, which it survives. */
    static PK_THREAD_LOCAL volatile bool finding;
    if (PK_LIKELY(pk_real.malloc) || finding)
        return;
    finding = true;
    pk_real.free = PK_NEXT(free);
    ALLOCATING_FUNCTIONS(FIND)
    finding = false;
}

#define DIVERT(type, name, parameters, arguments) pk_preload_divert(#name, (void *)found.name, (void *)(name));

void pk_preload_divert_malloc(void) {
    ALLOCATING_FUNCTIONS(DIVERT)
    pk_preload_divert("free", (void *)pk_real.free, (void *)free);
}

static bool has_allocator(void) {
    if (PK_UNLIKELY(!pk_real.malloc))
        pk_preload_find_allocator();
    return pk_real.malloc;
}

bool pk_preload_is_inside_allocator(void) {
    return is_inside_allocator;
}

PK_THREAD_LOCAL volatile bool pk_preload_got_block;

bool pk_preload_sees_malloc(void) {
    void *(*allocate)(size_t) = (void *(*)(size_t))dlsym(RTLD_DEFAULT, "malloc");
    void (*release)(void *) = (void (*)(void *))dlsym(RTLD_DEFAULT, "free");
    pk_preload_got_block = false;
    release(allocate(1));
    return pk_preload_got_block;
}

void *pk_preload_allocated(void *block, size_t size, struct pk_site site) {
    int saved_errno = errno;
    pk_preload_got_block = block != NULL;
    if (block && !is_inside_allocator && pk_preload_ready()) {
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

struct pk_heap_claim pk_preload_note_free(void *block, size_t successor) {
    int saved_errno = errno;
    struct pk_heap_claim claim = pk_heap_release(block, successor);
    errno = saved_errno;
    return claim;
}

void pk_preload_undo_resize(const struct pk_heap_claim *claim) {
    int saved_errno = errno;
    pk_heap_reclaim(claim);
    errno = saved_errno;
}

static bool seeks_leaks(void) {
    return pk_session.on && pk_session.file.header->modes & PKP_MODE_LEAKS;
}

/* The pointers that a block's earlier owners left in it would hide leaks. Pages that were never written stay so. */
static void *scrubbed(uintptr_t *block, size_t size) {
    enum { MOST_BYTES = 128 * 1024 };
    if (block && seeks_leaks())
        for (size_t i = 0; i < (size < MOST_BYTES ? size : MOST_BYTES) / sizeof *block; i++)
            if (block[i])
                block[i] = 0;
    return block;
}

SLOW_PATH void *slow_malloc(size_t size) {
    return has_allocator() ? pk_preload_allocated(scrubbed(pk_real.malloc(size), size), size, PK_CALL_SITE()) : NULL;
}

PK_EXPORT void *malloc(size_t size) {
    return pk_preload_passes(size) ? pk_real.malloc(size) : slow_malloc(size);
}

SLOW_PATH void slow_free(void *block) {
    /* The allocator will want the block's header, and that miss can overlap the table's. */
    __builtin_prefetch((char *)block - sizeof(size_t), 1);
    pk_preload_note_free(block, 0);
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

/* A program that asks for a block's spare room may keep pointers there. */
PK_EXPORT size_t malloc_usable_size(void *ptr) {
    size_t size = PK_NEXT(malloc_usable_size)(ptr);
    if (PK_UNLIKELY(seeks_leaks()) && ptr) {
        int saved_errno = errno;
        pk_heap_widen(ptr, size);
        errno = saved_errno;
    }
    return size;
}

SLOW_PATH void *slow_calloc(size_t count, size_t size) {
    return has_allocator() ? pk_preload_allocated(pk_real.calloc(count, size), count * size, PK_CALL_SITE()) : NULL;
}

/* If the product wraps, the allocator refuses, and the countdown has lost some bytes, which does not bias it. */
PK_EXPORT void *calloc(size_t nmemb, size_t size) {
    return pk_preload_passes(nmemb * size) ? pk_real.calloc(nmemb, size) : slow_calloc(nmemb, size);
}

SLOW_PATH void *slow_realloc(void *old, size_t size) {
    if (!has_allocator())
        return NULL;
    struct pk_heap_claim claim = pk_preload_begin_resize(old, size);
    void *block = pk_real.realloc(old, size);
    if (!block && size)
        pk_preload_undo_resize(&claim);
    return pk_preload_allocated(block, size, PK_CALL_SITE());
}

static inline void *reallocate(void *old, size_t size) {
    if (PK_UNLIKELY(pk_live_may_hold(old)) || !pk_preload_passes(size))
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
    if (!error && !pk_preload_passes(size))
        pk_preload_allocated(*memptr, size, PK_CALL_SITE());
    return error;
}

#define COUNTED(call, size)                                                                                            \
    (!has_allocator() ? NULL : pk_preload_passes(size) ? (call) : pk_preload_allocated(call, size, PK_CALL_SITE()))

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
