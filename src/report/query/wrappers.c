#include "report/query/wrappers.h"

#include "report/query/spelling.h"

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
    "std::allocator", "std::__new_allocator", "std::string::",     "std::__1::",   "std::__cxx11::",
    "__gnu_cxx::",    "core::iter::",         "<core::iter::",     "core::fmt::",  "<core::fmt::",
    "std::alloc::",   "<std::alloc::",        "std::sys::alloc::", "__rustc::__r",
};

/* A C++ program may have a namespace `alloc` of its own, so Rust's crate is known by its modules. */
static bool is_of_alloc_crate(struct pk_text name) {
    static const char *const modules[] = {"alloc", "borrow", "boxed", "bstr",   "collections", "ffi",  "fmt", "raw_vec",
                                          "rc",    "slice",  "str",   "string", "sync",        "task", "vec"};
    (void)(pk_text_take(&name, "<T as") || pk_text_take(&name, "<"));
    if (!pk_text_take(&name, "alloc::"))
        return false;
    /* Unlike a C++ function's name, Rust's has no parameters. */
    if (pk_text_ends(name, ")") || pk_text_ends(name, ") const"))
        return false;
    for (size_t i = 0; i < PK_COUNT(modules); i++)
        if (pk_text_starts(name, modules[i]) && pk_text_starts(pk_text_after(name, strlen(modules[i])), "::"))
            return true;
    return false;
}

bool pk_is_allocation_wrapper(const char *function) {
    struct pk_text bare = {function, strcspn(function, "(.@")}, name = pk_text_of(pk_spell_past_return_type(function));
    for (size_t i = 0; i < PK_COUNT(names); i++)
        if (pk_text_is(bare, names[i]))
            return true;
    for (size_t i = 0; i < PK_COUNT(prefixes); i++)
        if (pk_text_starts(name, prefixes[i]))
            return true;
    /* The containers and smart pointers, which allocate on their user's behalf as Rust's alloc:: does. */
    return is_of_alloc_crate(name) || (pk_text_starts(name, "std::") && name.at[strcspn(name.at, "<(")] == '<');
}

bool pk_wrappers_hide(struct pk_run *run, const struct pk_query *query, bool *hidden, struct pk_notes *notes,
                      struct pk_error *err) {
    (void)notes, (void)err;
    for (size_t id = 1; !query->keep_wrappers && id < run->recorded_frames; id++)
        hidden[id] |= pk_is_allocation_wrapper(pk_run_text(run, run->frames.items[id].function));
    return true;
}
