#include "sampler/preload/python.h"

#include <stdlib.h>

#include "sampler/preload/free_lists.h"
#include "sampler/preload/objects.h"
#include "sampler/session.h"
#include "sampler/stacks/interpreted.h"
#include "sampler/stacks/modules.h"

enum { SMALLEST_ARENA = 256 * 1024 };

/* PyObjectArenaAllocator. */
struct arena_allocator {
    void *context;
    void *(*alloc)(void *context, size_t size);
    void (*free)(void *context, void *arena, size_t size);
};

static struct {
    const char *(*allocator_name)(void);
    void (**code_dealloc)(void *code), (*free_code)(void *code);
    bool watches_codes;
    struct arena_allocator arenas;
} python;

static bool is_family(const char *allocator, const char *family) {
    return allocator && strncmp(allocator, family, strlen(family)) == 0;
}

/* PYTHONMALLOC and -X dev replace whatever allocators were set before, so the wrappers wait until an arena is asked
 * for. From 3.11 so is room for frames, whatever the allocator. */
static void *wrap_arena(void *context, size_t size) {
    (void)context;
    if (!pk_objects_are_wrapped()) {
        bool is_mimalloc = python.allocator_name && is_family(python.allocator_name(), "mimalloc");
        if (is_mimalloc || size >= SMALLEST_ARENA) {
            pk_objects_wrap(is_mimalloc);
            pk_objects_favour_sole_thread();
        }
    }
    return python.arenas.alloc(python.arenas.context, size);
}

static void wrap_free_code(void *code) {
    pk_interpreted_forget(code);
    python.free_code(code);
}

bool pk_python_has_own_heap(void) {
    return !is_family(getenv("PYTHONMALLOC"), "malloc");
}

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
    PK_FIND_FUNCTION(python.allocator_name, &exports, "_PyMem_GetCurrentAllocatorName");
    return pk_objects_prepare(&exports);
}

bool pk_python_count_objects(const struct link_map *module) {
    struct pk_exports exports = pk_own_exports(module);
    void (*get_arenas)(struct arena_allocator *), (*set_arenas)(const struct arena_allocator *);
    /* The search for leaks takes the arenas as roots. */
    if (!prepare(module) || pk_session.file.header->modes & PKP_MODE_LEAKS ||
        !PK_FIND_FUNCTION(get_arenas, &exports, "PyObject_GetArenaAllocator") ||
        !PK_FIND_FUNCTION(set_arenas, &exports, "PyObject_SetArenaAllocator"))
        return false;
    get_arenas(&python.arenas);
    set_arenas(&(struct arena_allocator){python.arenas.context, wrap_arena, python.arenas.free});
    return true;
}

bool pk_python_attach(const struct link_map *module) {
    struct pk_exports exports = pk_own_exports(module);
    int (*is_initialized)(void);
    if (!prepare(module) || !PK_FIND_FUNCTION(is_initialized, &exports, "Py_IsInitialized") || !is_initialized())
        return false;
    /* Under `tracemalloc` the allocator has no name. */
    const char *name = python.allocator_name ? python.allocator_name() : NULL;
    name = name ? name : getenv("PYTHONMALLOC");
    if (!pk_objects_are_wrapped() && !is_family(name, "malloc"))
        pk_objects_wrap(is_family(name, "mimalloc"));
    return true;
}

bool pk_python_detach(void) {
    if (python.watches_codes && *python.code_dealloc == wrap_free_code) {
        pk_interpreted_remember_codes(false);
        *python.code_dealloc = python.free_code;
        python.watches_codes = false;
    }
    pk_free_lists_restore();
    return pk_objects_unwrap();
}
