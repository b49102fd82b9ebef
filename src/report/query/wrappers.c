#include "report/query/wrappers.h"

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
    "std::allocator", "std::__new_allocator", "std::string::", "std::__1::",
    "std::__cxx11::", "__gnu_cxx::",          "alloc::",       "<alloc::",
    "core::iter::",   "<core::iter::",        "core::fmt::",   "<core::fmt::",
    "<T as alloc::",  "std::alloc::",         "<std::alloc::", "std::sys::alloc::",
    "__rustc::__r",
};

/* Demanglers put its return type before the name of a C++ function template. */
static struct pk_text without_return_type(const char *function) {
    const char *start = function;
    size_t depth = 0;
    for (const char *at = function; *at && (depth || *at != '('); at++) {
        depth += *at == '<';
        depth -= *at == '>' && depth;
        if (*at == ' ' && !depth && !pk_text_ends(pk_text_between(start, at), "operator"))
            start = at + 1;
    }
    return pk_text_of(start);
}

bool pk_is_allocation_wrapper(const char *function) {
    struct pk_text bare = {function, strcspn(function, "(.@")}, name = without_return_type(function);
    for (size_t i = 0; i < PK_COUNT(names); i++)
        if (pk_text_is(bare, names[i]))
            return true;
    for (size_t i = 0; i < PK_COUNT(prefixes); i++)
        if (pk_text_starts(name, prefixes[i]))
            return true;
    /* The containers and smart pointers, which allocate on their user's behalf as Rust's alloc:: does. */
    return pk_text_starts(name, "std::") && name.at[strcspn(name.at, "<(")] == '<';
}
