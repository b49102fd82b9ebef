#include "sampler/attach/hooks.h"

#include <errno.h>
#include <string.h>

#include "sampler/preload/entry_points.h"
#include "sampler/preload/rebind.h"
#include "sampler/preload/wrappers.h"
#include "sampler/thread.h"

#define ALL_ENTRY_POINTS(X)                                                                                            \
    PK_LIBC_ENTRY_POINTS(X)                                                                                            \
    PK_COMMON_ENTRY_POINTS(X) PK_JEMALLOC_ENTRY_POINTS(X) PK_TCMALLOC_ENTRY_POINTS(X) PK_MIMALLOC_ENTRY_POINTS(X)
#define AS_INDEX(name, does) AT_##name,
enum { ALL_ENTRY_POINTS(AS_INDEX) ENTRY_POINTS };

static entry_function *_Atomic originals[ENTRY_POINTS];

PK_THREAD_LOCAL volatile bool pk_preload_got_block;

void *pk_preload_allocated(void *block, size_t size, struct pk_site site) {
    int saved_errno = errno;
    pk_preload_got_block = block != NULL;
    uint64_t samples = block ? pk_heap_count_down(size) : 0;
    if (samples)
        pk_heap_alloc(&pk_malloc_pool, block, size, samples, PROFKIT_SOURCE_NORMAL, &site);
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

/* A thread's countdown may be left over from an earlier recording. */
static inline void renew_countdown(void) {
    if (PK_UNLIKELY(profkit_thread_.epoch != __atomic_load_n(&profkit_epoch_, __ATOMIC_RELAXED)))
        pk_heap_refresh_countdowns();
}

#define AS_WRAPPER(name, does)                                                                                         \
    static void *wrap_##name(PARAMETERS) {                                                                             \
        entry_function *original = pk_peek(&originals[AT_##name]);                                                     \
        if (!pk_peek(&pk_session.on))                                                                                  \
            return CALL;                                                                                               \
        renew_countdown();                                                                                             \
        does;                                                                                                          \
    }
ALL_ENTRY_POINTS(AS_WRAPPER)

#define AS_ROW(name, does) {.symbol_name = #name, .wrapper = wrap_##name},
static struct hook {
    const char *symbol_name;
    entry_function *wrapper;
    const struct link_map *module; /* NULL while it is not set */
    const ElfW(Sym) * symbol;
} hooks[] = {ALL_ENTRY_POINTS(AS_ROW)};

static const struct link_map *self(void) {
    return pk_rebind_module(hooks);
}

/* The C++ library's `new` and libc's other functions need nothing: they call `malloc`. */
static bool provides(const struct link_map *module, size_t index) {
    return index <= AT_free || pk_rebind_find(module, "mallocx") || pk_rebind_find(module, "tc_malloc") ||
           pk_rebind_find(module, "mi_malloc");
}

/* An allocator calls its own extended functions on behalf of calls that are counted already. */
static void *choose_wrapper(const char *name, void *bound, bool is_providers) {
    for (size_t i = 0; i < ENTRY_POINTS; i++)
        if (hooks[i].module && bound == (void *)originals[i] && strcmp(name, hooks[i].symbol_name) == 0)
            return is_providers && i >= AT_mallocx ? NULL : (void *)hooks[i].wrapper;
    return NULL;
}

/* The first definition is the one that calls reach. The loader's lock is held, so no module goes away meanwhile. */
static int set_in(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size, (void)context;
    const struct link_map *module = pk_rebind_module(info->dlpi_phdr);
    bool any = false;
    if (!module || !provides(module, pk_rebind_find(module, "malloc") ? AT_malloc : AT_mallocx))
        return 0;
    for (size_t i = 0; i < ENTRY_POINTS; i++) {
        const ElfW(Sym) *symbol = hooks[i].module ? NULL : pk_rebind_find(module, hooks[i].symbol_name);
        if (!symbol || !provides(module, i))
            continue;
        originals[i] = (entry_function *)pk_rebind_address(module, symbol);
        hooks[i].module = module;
        hooks[i].symbol = symbol;
        pk_rebind_symbol(module, symbol, (void *)hooks[i].wrapper);
        any = true;
    }
    if (any)
        pk_rebind_references(module, choose_wrapper);
    return 0;
}

void pk_hooks_set(void) {
    dl_iterate_phdr(set_in, NULL);
}

static int clear_in(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size, (void)context;
    const struct link_map *module = pk_rebind_module(info->dlpi_phdr);
    for (size_t i = 0; module && i < ENTRY_POINTS; i++)
        if (hooks[i].module == module && pk_rebind_find(module, hooks[i].symbol_name) == hooks[i].symbol)
            pk_rebind_symbol(module, hooks[i].symbol, (void *)originals[i]);
    return 0;
}

static void *choose_original(const char *name, void *bound, bool is_providers) {
    (void)name, (void)is_providers;
    for (size_t i = 0; i < ENTRY_POINTS; i++)
        if (bound == (void *)hooks[i].wrapper)
            return (void *)originals[i];
    return NULL;
}

void pk_hooks_clear(void) {
    dl_iterate_phdr(clear_in, NULL);
    pk_rebind_references(self(), choose_original);
    for (size_t i = 0; i < ENTRY_POINTS; i++)
        hooks[i].module = NULL;
}
