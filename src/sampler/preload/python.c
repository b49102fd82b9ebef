/* The wrappers stand where `tracemalloc` puts its own, and pass every call on. Blocks that Python's allocator hands
 * over to `malloc` are left to be counted there. */
#include "sampler/preload/python.h"

#include <stdlib.h>

#include "sampler/preload/allocator.h"
#include "sampler/preload/free_lists.h"
#include "sampler/stacks/interpreted.h"
#include "sampler/stacks/modules.h"
#include "sampler/thread.h"

#define SLOW_PATH static PK_OUT_OF_LINE

enum { MEM = 1, OBJECT = 2, /* the domains */ LARGEST_SMALL = 512, DEBUG_BYTES = 24, SMALLEST_ARENA = 256 * 1024 };

/* PyMemAllocatorEx and PyObjectArenaAllocator. */
struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

struct arena_allocator {
    void *context;
    void *(*alloc)(void *context, size_t size);
    void (*free)(void *context, void *arena, size_t size);
};

static struct {
    void (*get_allocator)(int domain, struct allocator *allocator);
    void (*set_allocator)(int domain, const struct allocator *allocator);
    const char *(*allocator_name)(void);
    void (**code_dealloc)(void *code), (*free_code)(void *code);
    bool watches_codes, is_wrapped;
    struct arena_allocator arenas;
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

static bool is_family(const char *allocator, const char *family) {
    return allocator && strncmp(allocator, family, strlen(family)) == 0;
}

static void wrap_domains(bool is_mimalloc) {
    for (int domain = MEM; domain <= OBJECT; domain++) {
        python.get_allocator(domain, &python.domains[domain]);
        wrappers[domain].context = python.domains[domain].context;
        /* Only the debugging layer has a context. */
        python.largest = is_mimalloc ? SIZE_MAX : LARGEST_SMALL - (wrappers[domain].context ? DEBUG_BYTES : 0);
        python.set_allocator(domain, &wrappers[domain]);
    }
    python.is_wrapped = true;
}

/* PYTHONMALLOC and -X dev replace whatever allocators were set before, so the wrappers wait until an arena is asked
 * for. From 3.11 so is room for frames, whatever the allocator. */
static void *wrap_arena(void *context, size_t size) {
    (void)context;
    bool is_mimalloc = !python.is_wrapped && python.allocator_name && is_family(python.allocator_name(), "mimalloc");
    if (!python.is_wrapped && (is_mimalloc || size >= SMALLEST_ARENA))
        wrap_domains(is_mimalloc);
    return python.arenas.alloc(python.arenas.context, size);
}

static void wrap_free_code(void *code) {
    pk_interpreted_forget(code);
    python.free_code(code);
}

bool pk_python_has_own_heap(void) {
    return !is_family(getenv("PYTHONMALLOC"), "malloc");
}

#define FUNCTION(pointer, name) ((pointer) = (__typeof__(pointer))pk_exported(&exports, name).address)

static bool prepare(const struct link_map *module) {
    enum { TYPE_DEALLOC = 48 };
    struct pk_exports exports = pk_own_exports(module), program = pk_own_exports(pk_modules_first());
    exports.program = &program;
    python.code_dealloc = (void (**)(void *))(pk_exported_variable(&exports, "PyCode_Type") + TYPE_DEALLOC);
    if (!python.watches_codes) {
        python.free_code = *python.code_dealloc;
        *python.code_dealloc = wrap_free_code;
        python.watches_codes = true;
        pk_interpreted_remember_codes(true);
    }
    if (pk_session.file.header->heap_interval == 1)
        pk_free_lists_bypass(&exports);
    FUNCTION(python.allocator_name, "_PyMem_GetCurrentAllocatorName");
    return FUNCTION(python.get_allocator, "PyMem_GetAllocator") && FUNCTION(python.set_allocator, "PyMem_SetAllocator");
}

bool pk_python_count_objects(const struct link_map *module) {
    struct pk_exports exports = pk_own_exports(module);
    void (*get_arenas)(struct arena_allocator *), (*set_arenas)(const struct arena_allocator *);
    /* The search for leaks takes the arenas as roots. */
    if (!prepare(module) || pk_session.file.header->modes & PKP_MODE_LEAKS ||
        !FUNCTION(get_arenas, "PyObject_GetArenaAllocator") || !FUNCTION(set_arenas, "PyObject_SetArenaAllocator"))
        return false;
    get_arenas(&python.arenas);
    set_arenas(&(struct arena_allocator){python.arenas.context, wrap_arena, python.arenas.free});
    return true;
}

bool pk_python_attach(const struct link_map *module) {
    struct pk_exports exports = pk_own_exports(module);
    int (*is_initialized)(void);
    if (!prepare(module) || !FUNCTION(is_initialized, "Py_IsInitialized") || !is_initialized())
        return false;
    /* Under `tracemalloc` the allocator has no name. */
    const char *name = python.allocator_name ? python.allocator_name() : NULL;
    name = name ? name : getenv("PYTHONMALLOC");
    if (!python.is_wrapped && !is_family(name, "malloc"))
        wrap_domains(is_family(name, "mimalloc"));
    return true;
}

bool pk_python_detach(void) {
    struct allocator present;
    if (python.watches_codes && *python.code_dealloc == wrap_free_code) {
        pk_interpreted_remember_codes(false);
        *python.code_dealloc = python.free_code;
        python.watches_codes = false;
    }
    pk_free_lists_restore();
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
