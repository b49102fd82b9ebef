/* Reaches allocators in every way but the plain one. */
#include "scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>

enum { COUNT = 30 };

static void *find(void *library, const char *name) {
    void *function = library ? dlsym(library, name) : NULL;
    CHECK(function);
    return function;
}

KEPT static void *made_by_host(void) {
    return use(malloc(700));
}

static void call_plugin(int mode) {
    void *plugin = dlopen(arguments[0], mode);
    ((void (*)(void))find(plugin, "plugin_works"))();
    for (int i = 0; i < COUNT; i++)
        ((void (*)(void *))find(plugin, "plugin_frees"))(made_by_host());
    free(((void *(*)(void))find(plugin, "made_by_plugin"))());
}

static void plugin(void) {
    call_plugin(RTLD_LAZY);
}

static void deep_plugin(void) {
    call_plugin(RTLD_LAZY | RTLD_DEEPBIND);
}

/* The plugin's allocator is not the host's, so no block passes between them. */
static void deep_plugin_apart(void) {
    ((void (*)(void))find(dlopen(arguments[0], RTLD_NOW | RTLD_DEEPBIND), "plugin_works"))();
}

static void probes(void) {
    CHECK(!dlsym(RTLD_DEFAULT, "mallocx") && !dlsym(RTLD_DEFAULT, "_Znwm") && !dlsym(RTLD_DEFAULT, "mi_malloc"));
}

KEPT static void layered(void) {
    for (size_t i = 0; i < strtoul(arguments[0], NULL, 10); i++) {
        void *aligned;
        CHECK(posix_memalign(&aligned, 64, 1000) == 0);
        free(use(aligned));
        free(use(realloc(use(calloc(20, 100)), 3000)));
    }
}

KEPT static void sized(void) {
    ((void (*)(void *, size_t))find(dlopen(NULL, RTLD_NOW), "free_sized"))(use(malloc(900)), 900);
    ((void (*)(void *, size_t, size_t))find(dlopen(NULL, RTLD_NOW), "free_aligned_sized"))(use(aligned_alloc(64, 640)),
                                                                                           64, 640);
    use(NULL);
}

KEPT static void failed_realloc(void) {
    void *kept = use(malloc(5000)), *freed = use(malloc(300));
    for (int i = 0; i < 2; i++)
        CHECK(!realloc(use(i ? kept : freed), opaque(SIZE_MAX / 2)) && errno == ENOMEM);
    free(freed); /* NOLINT(clang-analyzer-unix.Malloc): `kept` is meant to stay */
}

/* Each block is freed by the other thread, at once, and its address soon comes again. */
static void *_Atomic handed;

static void *hand_over(void *index) {
    for (int i = 0; i < 200000; i++)
        free(atomic_exchange(&handed, malloc(index ? 40 : 48)));
    return NULL;
}

static void crosswise(void) {
    run_threads(2, hand_over);
    free(handed);
}

SCENARIOS(SCENARIO(plugin), SCENARIO(deep_plugin), SCENARIO(deep_plugin_apart), SCENARIO(probes), SCENARIO(layered),
          SCENARIO(sized), SCENARIO(failed_realloc), SCENARIO(crosswise))
