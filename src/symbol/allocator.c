#include "symbol/allocator.h"

enum kind { UNSEEN, CALLER, ENTRY_POINT, INTERNAL };

static const char *const entry_points[] = {
    "malloc",        "calloc",  "realloc", "reallocarray", "memalign", "posix_memalign",
    "aligned_alloc", "pvalloc", "valloc",  "mallocx",      "rallocx",  "xallocx",
};
/* What allocators put before those names. */
static const char *const entry_prefixes[] = {"", "__libc_", "__GI___libc_", "__", "tc_", "je_", "_rjem_", "mi_"};
static const char *const entry_starts[] = {
    "operator new(", "operator new[](", "tc_new", "tcmalloc::allocate_full_", "newImpl<", "fallback_impl<",
};
static const char *const libraries[] = {"libjemalloc", "libtcmalloc", "libmimalloc", "libprofkit"};

static bool starts_with_any(struct pk_text text, const char *const *prefixes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (pk_text_starts(text, prefixes[i]))
            return true;
    return false;
}

bool pk_is_allocator_library(const char *path) {
    return starts_with_any(pk_text_of(pk_base_name(path)), libraries, PK_COUNT(libraries));
}

static bool is_entry_point(struct pk_text name) {
    /* A placement new allocates nothing. */
    if (pk_text_starts(name, "operator new") && pk_text_ends(name, ", void*)"))
        return false;
    if (starts_with_any(name, entry_starts, PK_COUNT(entry_starts)) || pk_text_is(name, "operator new") ||
        pk_text_is(name, "operator new[]"))
        return true;
    for (size_t i = 0; i < PK_COUNT(entry_prefixes); i++) {
        if (!pk_text_starts(name, entry_prefixes[i]))
            continue;
        for (size_t j = 0; j < PK_COUNT(entry_points); j++)
            if (pk_text_is(pk_text_after(name, strlen(entry_prefixes[i])), entry_points[j]))
                return true;
    }
    return false;
}

static enum kind kind_of_leaf(struct pk_allocator_frames *known, const struct pk_run *run, pk_stack_id stack) {
    uint8_t *kind = &known->kinds.items[run->stacks.nodes.items[stack].key];
    if (*kind == UNSEEN) {
        const struct pk_frame *frame = pk_run_leaf(run, stack);
        if (frame->kind != PK_FRAME_INTERPRETED && frame->kind != PK_FRAME_JIT &&
            is_entry_point(pk_strtab_text(&run->strings, frame->function)))
            *kind = ENTRY_POINT;
        else
            *kind = pk_is_allocator_library(pk_run_text(run, frame->module)) ? INTERNAL : CALLER;
    }
    return *kind;
}

bool pk_allocator_trim(struct pk_allocator_frames *known, const struct pk_run *run, pk_stack_id *stack,
                       struct pk_error *err) {
    if (!pk_vec_extend(&known->kinds, run->frames.count, err))
        return false;
    /* No allocator is this deep, and the bound keeps the work for a deep recursion from growing with its square. */
    enum { MAX_ALLOCATOR_DEPTH = 64 };
    pk_stack_id at = *stack;
    for (int depth = 0; at && depth < MAX_ALLOCATOR_DEPTH; depth++, at = pk_run_parent(run, at))
        if (kind_of_leaf(known, run, at) == ENTRY_POINT)
            *stack = pk_run_parent(run, at);
    while (*stack && kind_of_leaf(known, run, *stack) != CALLER)
        *stack = pk_run_parent(run, *stack);
    return true;
}

void pk_allocator_frames_fini(struct pk_allocator_frames *known) {
    pk_vec_free(&known->kinds);
}
