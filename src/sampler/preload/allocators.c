/* The ways into an allocator that do not pass the exported `malloc` family: `new` and `delete` where the allocator has
 * its own, its extended calls, and plugins that are loaded with RTLD_DEEPBIND. Each is wrapped where it is defined, so
 * a call reaches the same allocator as it would without us. The C++ library's `new` needs nothing: it calls `malloc`.
 */
#include <gnu/libc-version.h>
#include <stdlib.h>
#include <string.h>

#include "sampler/preload/entry_points.h"
#include "sampler/preload/preload.h"
#include "sampler/preload/rebind.h"
#include "sampler/preload/wrappers.h"
#include "sampler/stacks/modules.h"
#include "sampler/thread.h"

#define ALL_BUT_LIBC(X)                                                                                                \
    PK_COMMON_ENTRY_POINTS(X) PK_JEMALLOC_ENTRY_POINTS(X) PK_TCMALLOC_ENTRY_POINTS(X) PK_MIMALLOC_ENTRY_POINTS(X)
#define AS_INDEX(name, does) AT_##name,
enum { ALL_BUT_LIBC(AS_INDEX) PK_LIBC_ENTRY_POINTS(AS_INDEX) ENTRY_POINTS, FIRST_OF_LIBC = AT_malloc };

static entry_function *originals[ENTRY_POINTS];
static const ElfW(Sym) * rebound[ENTRY_POINTS];

#define AS_WRAPPER(name, does)                                                                                         \
    static void *wrap_##name(PARAMETERS) {                                                                             \
        entry_function *original = originals[AT_##name];                                                               \
        does;                                                                                                          \
    }
ALL_BUT_LIBC(AS_WRAPPER)
PK_LIBC_ENTRY_POINTS(AS_WRAPPER)

#define AS_ROW(name, does) {#name, wrap_##name},
static const struct {
    const char *name;
    entry_function *wrapper;
} entry_points[] = {ALL_BUT_LIBC(AS_ROW) PK_LIBC_ENTRY_POINTS(AS_ROW)};

static pk_lock lock;
static const struct link_map *adopted; /* the module whose references are being rebound */

static const struct link_map *libc(void) {
    return pk_rebind_module(gnu_get_libc_version());
}

bool pk_allocator_is_known(const struct link_map *module) {
    return pk_rebind_find(module, "mallocx") || pk_rebind_find(module, "tc_malloc") ||
           pk_rebind_find(module, "mi_malloc");
}

/* A wrapper serves one definition: the first, for as long as its library stays loaded. */
static bool is_taken(size_t index) {
    const struct link_map *module = rebound[index] ? pk_rebind_module(rebound[index]) : NULL;
    return module && pk_rebind_find(module, entry_points[index].name) == rebound[index] &&
           pk_rebind_address(module, rebound[index]) == (void *)entry_points[index].wrapper;
}

static bool wrap_definitions(const struct link_map *module, size_t first, size_t end) {
    bool any = false;
    for (size_t i = first; i < end; i++) {
        const ElfW(Sym) *symbol = pk_rebind_find(module, entry_points[i].name);
        if (!symbol || is_taken(i))
            continue;
        originals[i] = (entry_function *)pk_rebind_address(module, symbol);
        rebound[i] = symbol;
        pk_rebind_symbol(module, symbol, (void *)entry_points[i].wrapper);
        any = true;
    }
    return any;
}

/* The three allocators call their own extended functions through the loader, on behalf of calls that are counted
 * already. Those references get the original, before lazy binding can give them the wrapper. */
static void *choose(const char *name, void *bound, bool is_providers) {
    for (size_t i = 0; i < FIRST_OF_LIBC; i++) {
        if (strcmp(name, entry_points[i].name) != 0 || pk_rebind_module((void *)originals[i]) != adopted)
            continue;
        if (is_providers && i >= AT_mallocx)
            return pk_rebind_module(bound) == adopted ? (void *)originals[i] : NULL;
        return bound == (void *)originals[i] ? (void *)entry_points[i].wrapper : NULL;
    }
    return NULL;
}

static void adopt(const struct link_map *module) {
    /* Waiting could deadlock, since the caller may hold the loader's lock or an allocator's. */
    if (atomic_exchange(&lock, true))
        return;
    adopted = module;
    if (wrap_definitions(module, 0, FIRST_OF_LIBC))
        pk_rebind_references(module, choose);
    pk_lock_release(&lock);
}

void pk_allocators_adopt(void) {
    const struct link_map *provider = pk_rebind_module((void *)pk_real.free), *c_library = libc();
    /* Of these names libc has only C23's, in later versions, and those call `free`. */
    if (provider && provider != c_library)
        adopt(provider);
    for (const struct link_map *module = pk_modules_first(); module && (module = module->l_next);)
        if (module != provider && pk_allocator_is_known(module))
            adopt(module);
}

void pk_allocators_adopt_late(const struct link_map *module) {
    static const struct link_map *_Atomic last;
    if (atomic_exchange(&last, module) != module && module->l_name[0] && pk_allocator_is_known(module))
        adopt(module);
}

void pk_preload_divert(const char *name, void *original, void *wrapper) {
    const struct link_map *module = pk_rebind_module(original);
    const ElfW(Sym) *symbol = module ? pk_rebind_find(module, name) : NULL;
    if (symbol && pk_rebind_address(module, symbol) == original)
        pk_rebind_symbol(module, symbol, wrapper);
}

/* Such a plugin looks among its own dependencies first, and so would pass this library by. */
static PK_OUT_OF_LINE void prepare_deep_binding(void) {
    static _Atomic bool done;
    int saved_errno = errno;
    if (pk_preload_ready() && pk_session.heap_interval && !done) {
        pk_preload_find_next();
        pk_lock_acquire(&lock);
        if (!done) {
            pk_preload_divert_malloc();
            if (pk_rebind_module((void *)pk_real.free) != libc())
                wrap_definitions(libc(), FIRST_OF_LIBC, ENTRY_POINTS);
        }
        done = true;
        pk_lock_release(&lock);
    }
    errno = saved_errno;
}

/* This must end in a jump: the loader takes the search path and the namespace from the return address. */
PK_EXPORT void *dlopen(const char *file, int mode) {
    if (mode & RTLD_DEEPBIND)
        prepare_deep_binding();
    return PK_NEXT(dlopen)(file, mode);
}

/* __gnu_cxx::__freeres, which libstdc++ offers to leak checkers. */
void free_cxx_reserve(void) __asm__("_ZN9__gnu_cxx9__freeresEv") __attribute__((weak));

static void keep_block(void *block) {
    (void)block;
}

/* libstdc++ never frees its reserve for exceptions, which would be a leak in every C++ program. The free is recorded
 * and not carried out, since other threads and later destructors may still throw. */
__attribute__((destructor)) static void excuse_cxx_reserve(void) {
    if (!free_cxx_reserve || !pk_session.heap_interval)
        return;
    void (*release)(void *block) = pk_real.free;
    pk_real.free = keep_block;
    free_cxx_reserve();
    pk_real.free = release;
}
