#include "sampler/preload/objects.h"

#include <sys/single_threaded.h>

#include "sampler/preload/allocator.h"
#include "sampler/thread.h"

#define SLOW_PATH static PK_OUT_OF_LINE

enum { MEM = 1, OBJECT = 2, /* the domains */ LARGEST_SMALL = 512, DEBUG_BYTES = 24 };

/* PyMemAllocatorEx. */
struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

static struct {
    void (*get_allocator)(int domain, struct allocator *allocator);
    void (*set_allocator)(int domain, const struct allocator *allocator);
    bool is_wrapped;
    struct allocator domains[OBJECT + 1];
    size_t largest; /* of the blocks that do not come from `malloc` */
} python;

static struct profkit_pool pool = {.name = "python", .by_address = true, .is_unlisted = true};

static bool is_small(size_t size) {
    return size - 1 < python.largest;
}

/* After an attach, a thread's countdown may be left over from an earlier recording. */
static inline void renew_countdown(void) {
#ifdef profkit_attach_EXPORTS
    if (PK_UNLIKELY(profkit_thread_.epoch != __atomic_load_n(&profkit_epoch_, __ATOMIC_RELAXED)))
        pk_heap_refresh_countdowns();
#endif
}

static void *count_block(void *block, size_t size, const struct pk_site *site) {
    int saved_errno = errno;
    uint64_t samples = block ? pk_heap_count_down(size) : 0;
    if (samples)
        pk_heap_alloc(&pool, block, size, samples, PROFKIT_SOURCE_NORMAL, site);
    errno = saved_errno;
    return block;
}

SLOW_PATH void *slow_malloc(const struct allocator *real, size_t size) {
    struct pk_site site = PK_CALL_SITE();
    return count_block(real->malloc(real->context, size), size, &site);
}

static inline void *wrap_malloc(const struct allocator *real, size_t size) {
    renew_countdown();
    return !is_small(size) || pk_preload_passes(size) ? real->malloc(real->context, size) : slow_malloc(real, size);
}

SLOW_PATH void *slow_calloc(const struct allocator *real, size_t count, size_t size) {
    struct pk_site site = PK_CALL_SITE();
    return count_block(real->calloc(real->context, count, size), count * size, &site);
}

static inline void *wrap_calloc(const struct allocator *real, size_t count, size_t size) {
    renew_countdown();
    return !is_small(count * size) || pk_preload_passes(count * size) ? real->calloc(real->context, count, size)
                                                                      : slow_calloc(real, count, size);
}

/* The block may be of an arena or of `malloc`, whose wrapper then finds it gone. */
static struct pk_heap_claim release(void *block, size_t size) {
    int saved_errno = errno;
    struct pk_heap_claim claim =
        pk_live_may_hold(block) ? pk_heap_release_unlisted(block, size) : (struct pk_heap_claim){0};
    profkit_thread_.freed = 1;
    errno = saved_errno;
    return claim;
}

/* A block that has shrunk may stay with `malloc`, whose wrappers must then let it pass. */
SLOW_PATH void *resize_uncounted(const struct allocator *real, void *old, size_t size) {
    uint64_t bytes_left = profkit_thread_.bytes_left;
    profkit_thread_.bytes_left = UINT64_MAX;
    pk_self.nested++;
    void *block = real->realloc(real->context, old, size);
    pk_self.nested--;
    profkit_thread_.bytes_left = bytes_left;
    return block;
}

static inline void *resize(const struct allocator *real, void *old, size_t size) {
    return old && is_small(size) ? resize_uncounted(real, old, size) : real->realloc(real->context, old, size);
}

SLOW_PATH void *slow_realloc(const struct allocator *real, void *old, size_t size) {
    struct pk_site site = PK_CALL_SITE();
    struct pk_heap_claim claim = release(old, size);
    void *block = resize(real, old, size);
    if (!block)
        pk_preload_undo_resize(&claim);
    return is_small(size) ? count_block(block, size, &site) : block;
}

static inline void *wrap_realloc(const struct allocator *real, void *old, size_t size) {
    renew_countdown();
    if (PK_UNLIKELY(pk_live_may_hold(old)) || (is_small(size) && !pk_preload_passes(size)))
        return slow_realloc(real, old, size);
    profkit_thread_.freed = 1;
    return resize(real, old, size);
}

/* As `release`, without copying the claim, which stalls exact mode at every free. */
SLOW_PATH void slow_free(const struct allocator *real, void *block) {
    int saved_errno = errno;
    pk_heap_release_unlisted(block, 0);
    profkit_thread_.freed = 1;
    errno = saved_errno;
    real->free(real->context, block);
}

static inline void wrap_free(const struct allocator *real, void *block) {
    if (PK_UNLIKELY(pk_live_may_hold(block))) {
        slow_free(real, block);
    } else {
        profkit_thread_.freed = 1;
        real->free(real->context, block);
    }
}

/* The context stays the allocator's own, so that a thread may call while the wrappers are being put in or taken out. */
#define WRAPPERS(domain)                                                                                               \
    static void *malloc_##domain(void *context, size_t size) {                                                         \
        (void)context;                                                                                                 \
        return wrap_malloc(&python.domains[domain], size);                                                             \
    }                                                                                                                  \
    static void *calloc_##domain(void *context, size_t count, size_t size) {                                           \
        (void)context;                                                                                                 \
        return wrap_calloc(&python.domains[domain], count, size);                                                      \
    }                                                                                                                  \
    static void *realloc_##domain(void *context, void *block, size_t size) {                                           \
        (void)context;                                                                                                 \
        return wrap_realloc(&python.domains[domain], block, size);                                                     \
    }                                                                                                                  \
    static void free_##domain(void *context, void *block) {                                                            \
        (void)context;                                                                                                 \
        wrap_free(&python.domains[domain], block);                                                                     \
    }
WRAPPERS(MEM)
WRAPPERS(OBJECT)

static struct allocator wrappers[] = {[MEM] = {NULL, malloc_MEM, calloc_MEM, realloc_MEM, free_MEM},
                                      [OBJECT] = {NULL, malloc_OBJECT, calloc_OBJECT, realloc_OBJECT, free_OBJECT}};

/* The sole thread's wrappers are as short as can be. They count large blocks down too, but drop the samples that fall
 * in those, and give way to the usual ones at the first sample after a second thread has begun. */
static void *sole_malloc(void *context, size_t size);

static void leave_sole_wrappers(void) {
    struct allocator present;
    for (int domain = MEM; domain <= OBJECT; domain++) {
        python.get_allocator(domain, &present);
        if (present.malloc == sole_malloc)
            python.set_allocator(domain, &wrappers[domain]);
    }
}

SLOW_PATH void *slow_sole_malloc(void *context, size_t size) {
    struct pk_site site = PK_CALL_SITE();
    uint64_t samples = pk_heap_count_down_sole(size); /* first, or a block of `malloc` could not be a temporary */
    void *block = python.domains[OBJECT].malloc(context, size);
    int saved_errno = errno;
    if (samples && is_small(size))
        pk_heap_alloc(&pool, block, size, samples, PROFKIT_SOURCE_NORMAL, &site);
    if (!__libc_single_threaded)
        leave_sole_wrappers();
    errno = saved_errno;
    return block;
}

static void *sole_malloc(void *context, size_t size) {
    if (PK_UNLIKELY(size >= pk_sole_thread.bytes_left))
        return slow_sole_malloc(context, size);
    pk_sole_thread.bytes_left -= size;
    return python.domains[OBJECT].malloc(context, size);
}

static void sole_free(void *context, void *block) {
    if (PK_UNLIKELY(pk_live_may_hold(block))) {
        slow_free(&python.domains[OBJECT], block);
    } else {
        pk_sole_thread.freed = 1;
        python.domains[OBJECT].free(context, block);
    }
}

void pk_objects_favour_sole_thread(void) {
    /* Under the debugging layer the domains differ. */
    if (!__libc_single_threaded || pk_session.heap_interval <= 1 ||
        memcmp(&python.domains[MEM], &python.domains[OBJECT], sizeof *python.domains) != 0)
        return;
    struct allocator sole = {wrappers[OBJECT].context, sole_malloc, calloc_OBJECT, realloc_OBJECT, sole_free};
    python.set_allocator(MEM, &sole);
    python.set_allocator(OBJECT, &sole);
}

bool pk_objects_prepare(const struct pk_exports *exports) {
    return PK_FIND_FUNCTION(python.get_allocator, exports, "PyMem_GetAllocator") &&
           PK_FIND_FUNCTION(python.set_allocator, exports, "PyMem_SetAllocator");
}

bool pk_objects_are_wrapped(void) {
    return python.is_wrapped;
}

void pk_objects_wrap(bool is_mimalloc) {
    for (int domain = MEM; domain <= OBJECT; domain++) {
        python.get_allocator(domain, &python.domains[domain]);
        wrappers[domain].context = python.domains[domain].context;
        /* Only the debugging layer has a context. */
        python.largest = is_mimalloc ? SIZE_MAX : LARGEST_SMALL - (wrappers[domain].context ? DEBUG_BYTES : 0);
        python.set_allocator(domain, &wrappers[domain]);
    }
    python.is_wrapped = true;
}

bool pk_objects_unwrap(void) {
    struct allocator present;
    bool is_buried = false, is_dropped = false;
    for (int domain = MEM; python.is_wrapped && domain <= OBJECT; domain++) {
        python.get_allocator(domain, &present);
        if (present.malloc == wrappers[domain].malloc)
            python.set_allocator(domain, &python.domains[domain]);
        else if (present.context) /* the debugging layer and `tracemalloc` have one, and the plain allocator has not */
            is_buried = true;
        else
            is_dropped = true;
    }
    python.is_wrapped = is_buried;
    return !is_dropped;
}
