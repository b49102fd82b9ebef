/* The least that a sampler of Python's small objects must do, to be preloaded: count each size down, and ask of each
 * freed block whether it was sampled. None ever is, and nothing is recorded. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

enum { MEM = 1, OBJECT = 2, SMALLEST_ARENA = 256 * 1024, FILTER_SIZE = 1 << 18 };

static struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
} real;

static struct arena_allocator {
    void *context;
    void *(*alloc)(void *context, size_t size);
    void (*free)(void *context, void *arena, size_t size);
} arenas;

static size_t bytes_left = SIZE_MAX;
static volatile bool is_sampled[FILTER_SIZE];

static void count_down(size_t size) {
    if (size >= bytes_left)
        abort();
    bytes_left -= size;
}

static void look_up(const void *block) {
    if (is_sampled[((uintptr_t)block >> 8) % FILTER_SIZE])
        abort();
}

static void *wrap_malloc(void *context, size_t size) {
    count_down(size);
    return real.malloc(context, size);
}

static void *wrap_realloc(void *context, void *block, size_t size) {
    look_up(block);
    count_down(size);
    return real.realloc(context, block, size);
}

static void wrap_free(void *context, void *block) {
    look_up(block);
    real.free(context, block);
}

/* Python has chosen its allocator by the time that it wants an arena. */
static void *wrap_arena(void *context, size_t size) {
    if (!real.malloc && size >= SMALLEST_ARENA) {
        void (*set)(int, struct allocator *) = dlsym(RTLD_DEFAULT, "PyMem_SetAllocator");
        void (*get)(int, struct allocator *) = dlsym(RTLD_DEFAULT, "PyMem_GetAllocator");
        get(OBJECT, &real);
        for (int domain = MEM; domain <= OBJECT; domain++)
            set(domain, &(struct allocator){real.context, wrap_malloc, real.calloc, wrap_realloc, wrap_free});
    }
    return arenas.alloc(context, size);
}

__attribute__((constructor)) static void start(void) {
    void (*get)(struct arena_allocator *) = dlsym(RTLD_DEFAULT, "PyObject_GetArenaAllocator");
    void (*set)(struct arena_allocator *) = dlsym(RTLD_DEFAULT, "PyObject_SetArenaAllocator");
    if (!get || !set)
        abort();
    for (size_t i = 0; i < FILTER_SIZE; i++) /* so that it has pages of its own, as a filter in use does */
        is_sampled[i] = false;
    get(&arenas);
    set(&(struct arena_allocator){arenas.context, wrap_arena, arenas.free});
}
