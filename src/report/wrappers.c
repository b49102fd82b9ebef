#include "report/wrappers.h"

#include "model/run.h"

/* A name matches whole, or with a compiler's suffix or parameters after it. */
static const char *const names[] = {
    "xmalloc",        "xcalloc",        "xrealloc",
    "xreallocarray",  "xnmalloc",       "xzalloc",
    "xmallocz",       "xmemdup",        "xstrdup",
    "xstrndup",       "strdup",         "strndup",
    "wcsdup",         "__strdup",       "__strndup",
    "__GI___strdup",  "__GI___strndup", "g_malloc",
    "g_malloc0",      "g_malloc_n",     "g_malloc0_n",
    "g_realloc",      "g_realloc_n",    "g_try_malloc",
    "g_try_malloc0",  "g_try_realloc",  "g_strdup",
    "g_strndup",      "g_memdup",       "g_memdup2",
    "g_slice_alloc",  "g_slice_alloc0", "operator new",
    "operator new[]", "__rust_alloc",   "__rust_alloc_zeroed",
    "__rust_realloc", "__rdl_alloc",    "__rdl_alloc_zeroed",
    "__rdl_realloc",
};

static const char *const prefixes[] = {
    "std::allocator<",
    "std::allocator::",
    "std::allocator_traits",
    "std::__new_allocator",
    "__gnu_cxx::new_allocator",
    "std::__1::allocator",
    "std::__1::__libcpp_allocate",
    "std::__1::__libcpp_operator_new",
    "std::__1::__allocate_at_least",
    "alloc::",
    "<alloc::",
    "<T as alloc::",
    "std::alloc::",
    "<std::alloc::",
    "std::sys::alloc::",
    "__rustc::__r",
};

bool pk_is_allocation_wrapper(const char *function) {
    struct pk_text text = pk_text_of(function), bare = {function, strcspn(function, "(.@")};
    for (size_t i = 0; i < PK_COUNT(names); i++)
        if (pk_text_is(bare, names[i]))
            return true;
    for (size_t i = 0; i < PK_COUNT(prefixes); i++)
        if (pk_text_starts(text, prefixes[i]))
            return true;
    return pk_text_starts(text, "std::_Vector_base") && pk_text_find(text, "::_M_allocate");
}

bool pk_is_heap_measure(const char *measure) {
    const char *unit = pk_measure_unit(measure);
    return unit && strcmp(unit, PK_UNIT_NS) != 0 && strcmp(measure, "samples") != 0;
}
