/* The wrappers stand where `tracemalloc` puts its own, and pass every call on. Blocks that Python's allocator hands
 * over to `malloc` are left to be counted there. */
#include "sampler/preload/python.h"

#include "sampler/preload/allocator.h"
#include "sampler/stacks/interpreted.h"
#include "sampler/thread.h"

#define SLOW_PATH static __attribute__((noinline))

enum { MEM_DOMAIN = 1, OBJECT_DOMAIN = 2, LARGEST_SMALL = 512, DEBUG_BYTES = 24, SMALLEST_ARENA = 256 * 1024 };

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
    void (*free_code)(void *code);
    struct arena_allocator arenas;
    struct allocator domains[OBJECT_DOMAIN + 1];
    size_t largest; /* of the blocks that do not come from `malloc` */
} python;

static struct profkit_pool pool = {.name = "python", .by_address = true};

static bool is_small(size_t size) {
    return size - 1 < python.largest;
}

static void *count_block(void *block, size_t size, const struct pk_site *site) {
    int saved_errno = errno;
    uint64_t samples = block ? pk_heap_count_down(size) : 0;
    if (samples)
        pk_heap_alloc(&pool, block, size, samples, PROFKIT_SOURCE_NORMAL, site);
    errno = saved_errno;
    return block;
}

/* A block that has shrunk may stay with `malloc`, whose wrappers must then let it pass. */
#define UNCOUNTED(call)                                                                                                \
    __extension__({                                                                                                    \
        uint64_t bytes_left = profkit_thread_.bytes_left;                                                              \
        profkit_thread_.bytes_left = UINT64_MAX;                                                                       \
        void *result = (call);                                                                                         \
        profkit_thread_.bytes_left = bytes_left;                                                                       \
        result;                                                                                                        \
    })

SLOW_PATH void *slow_malloc(const struct allocator *real, size_t size) {
    struct pk_site site = PK_CALL_SITE();
    return count_block(real->malloc(real->context, size), size, &site);
}

static void *wrap_malloc(void *context, size_t size) {
    const struct allocator *real = context;
    return !is_small(size) || pk_preload_passes(size) ? real->malloc(real->context, size) : slow_malloc(real, size);
}

SLOW_PATH void *slow_calloc(const struct allocator *real, size_t count, size_t size) {
    struct pk_site site = PK_CALL_SITE();
    return count_block(real->calloc(real->context, count, size), count * size, &site);
}

static void *wrap_calloc(void *context, size_t count, size_t size) {
    const struct allocator *real = context;
    return !is_small(count * size) || pk_preload_passes(count * size) ? real->calloc(real->context, count, size)
                                                                      : slow_calloc(real, count, size);
}

/* Whether a block is of an arena or of `malloc` is not known here, so either may fail to find it. That is no unknown
 * free as long as the thread is `nested`. */
static struct pk_heap_claim release(void *block) {
    pk_self.nested++;
    struct pk_heap_claim claim = pk_preload_begin_resize(block);
    pk_self.nested--;
    return claim;
}

SLOW_PATH void *wrap_realloc(void *context, void *old, size_t size) {
    const struct allocator *real = context;
    struct pk_site site = PK_CALL_SITE();
    struct pk_heap_claim claim = release(old);
    pk_self.nested++;
    void *block = UNCOUNTED(real->realloc(real->context, old, size));
    pk_self.nested--;
    if (!block)
        pk_preload_undo_resize(&claim);
    return is_small(size) ? count_block(block, size, &site) : pk_preload_allocated(block, size, site);
}

SLOW_PATH void slow_free(const struct allocator *real, void *block) {
    pk_self.nested++;
    pk_preload_note_free(block);
    real->free(real->context, block);
    pk_self.nested--;
}

static void wrap_free(void *context, void *block) {
    const struct allocator *real = context;
    if (PK_UNLIKELY(pk_live_may_hold(block))) {
        slow_free(real, block);
    } else {
        profkit_thread_.freed = 1;
        real->free(real->context, block);
    }
}

/* PYTHONMALLOC and -X dev replace whatever allocators were set before, so the wrappers wait until an arena is asked
 * for. From 3.11 so is room for frames, whatever the allocator. */
static void *wrap_arena(void *context, size_t size) {
    (void)context;
    const char *name = python.largest || !python.allocator_name ? NULL : python.allocator_name();
    bool is_mimalloc = name && strncmp(name, "mimalloc", strlen("mimalloc")) == 0;
    if (!python.largest && (is_mimalloc || size >= SMALLEST_ARENA)) {
        for (int domain = MEM_DOMAIN; domain <= OBJECT_DOMAIN; domain++) {
            struct allocator *real = &python.domains[domain];
            python.get_allocator(domain, real);
            /* Only the debugging layer has a context. */
            python.largest = is_mimalloc ? SIZE_MAX : LARGEST_SMALL - (real->context ? DEBUG_BYTES : 0);
            python.set_allocator(domain, &(struct allocator){real, wrap_malloc, wrap_calloc, wrap_realloc, wrap_free});
        }
    }
    return python.arenas.alloc(python.arenas.context, size);
}

static void wrap_free_code(void *code) {
    pk_interpreted_forget(code);
    python.free_code(code);
}

#define FUNCTION(pointer, name) (pointer) = (__typeof__(pointer))pk_exported_function(&exports, name).address

void pk_python_count_objects(const struct link_map *module) {
    enum { TYPE_DEALLOC = 48 };
    struct pk_exports exports = pk_own_exports(module), program = pk_own_exports(_r_debug.r_map);
    void (*get_arenas)(struct arena_allocator *), (*set_arenas)(const struct arena_allocator *);
    const struct pkp_header *header = pk_session.file.header;
    exports.program = &program;
    if (header->heap_interval == 1) {
        void (**dealloc)(void *) = (void (**)(void *))(pk_exported_variable(&exports, "PyCode_Type") + TYPE_DEALLOC);
        python.free_code = *dealloc;
        *dealloc = wrap_free_code;
        pk_interpreted_remember_codes();
    }
    FUNCTION(python.allocator_name, "_PyMem_GetCurrentAllocatorName");
    /* The search for leaks takes the arenas as roots. */
    if (header->modes & PKP_MODE_LEAKS || !(FUNCTION(python.get_allocator, "PyMem_GetAllocator")) ||
        !(FUNCTION(python.set_allocator, "PyMem_SetAllocator")) ||
        !(FUNCTION(get_arenas, "PyObject_GetArenaAllocator")) || !(FUNCTION(set_arenas, "PyObject_SetArenaAllocator")))
        return;
    get_arenas(&python.arenas);
    set_arenas(&(struct arena_allocator){python.arenas.context, wrap_arena, python.arenas.free});
}
