#include "report/query/wrappers.h"

#include "report/query/own_wrappers.h"
#include "report/query/provenance.h"
#include "report/query/spelling.h"

enum { MOST_NAMED = 4, MOST_NAME_BYTES = 60 };

static const struct pk_note_kind were_hidden = {
    "wrappers.hidden", PK_NOTE_CAUTION,
    .wording = "Hidden as allocation wrappers, with their callers in their place: {}. --keep-wrappers shows them."};
static const struct pk_note_kind could_hide = {
    "wrappers.suggested", PK_NOTE_CAUTION,
    .wording = "{} seems only to pass allocations on. --hide-wrappers shows the callers in its place."};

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

static bool is_standard_wrapper(const char *function) {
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

/* Valgrind, and debug information of lines only, name an inlined function without its scope. */
static enum pk_likelihood is_inlined_cxx_library(const struct pk_run *run, const struct pk_frame *frame) {
    return frame->inlined && frame->file ? pk_file_is_cxx_library(pk_strtab_text(&run->strings, frame->file)) : PK_NOT;
}

static void mark_standard(const struct pk_run *run, bool *frames) {
    bool uses_cxx = false, has_doubts = false;
    for (size_t id = 1; id < run->recorded_frames; id++) {
        const struct pk_frame *frame = &run->frames.items[id];
        enum pk_likelihood is_cxx = is_inlined_cxx_library(run, frame);
        uses_cxx |= is_cxx == PK_SURELY;
        has_doubts |= is_cxx == PK_PERHAPS;
        frames[id] |= is_cxx == PK_SURELY || is_standard_wrapper(pk_run_text(run, frame->function)) ||
                      pk_frame_is_rust_container(run, frame);
    }
    for (size_t id = 1; uses_cxx && has_doubts && id < run->recorded_frames; id++)
        frames[id] |= is_inlined_cxx_library(run, &run->frames.items[id]) == PK_PERHAPS;
}

static bool find_own(struct pk_run *run, struct pk_strtab *found, struct pk_error *err) {
    pk_run_seal(run);
    bool *standard;
    if (!pk_array_new(standard, run->recorded_frames, err))
        return false;
    mark_standard(run, standard);
    bool ok = pk_own_wrappers_find(run, standard, found, err);
    free(standard);
    return ok;
}

static void write_name(struct pk_out *out, struct pk_text name) {
    size_t length = name.length > MOST_NAME_BYTES ? MOST_NAME_BYTES : name.length;
    while (length && (name.at[length] & 0xc0) == 0x80)
        length--;
    pk_out_printf(out, "%.*s%s", (int)length, name.at, length < name.length ? "…" : "");
}

static bool note_names(const struct pk_note_kind *kind, const struct pk_text *found, size_t count,
                       struct pk_notes *notes, struct pk_error *err) {
    struct pk_out list = {0};
    for (size_t i = 0; i < count && i < MOST_NAMED; i++) {
        pk_out_string(&list, i ? ", " : "");
        write_name(&list, found[i]);
    }
    if (count > MOST_NAMED)
        pk_out_printf(&list, " and %zu more", count - MOST_NAMED);
    bool ok = pk_notes_put(notes, kind, PK_NOTE_VALUES(PK_TEXT(pk_out_text(&list))), err) && pk_out_flush(&list, err);
    pk_out_fini(&list);
    return ok;
}

bool pk_wrappers_hide(struct pk_run *run, const struct pk_query *query, bool *hidden, struct pk_notes *notes,
                      struct pk_error *err) {
    if (query->keep_wrappers)
        return !query->hide_wrappers ||
               pk_fail(err, PK_E_USAGE, "--keep-wrappers and --hide-wrappers contradict each other");
    mark_standard(run, hidden);
    if (!query->hide_wrappers)
        return true;
    /* Both runs of a comparison hide the same, and say so in the same words. */
    struct pk_run *first =
        query->peer && strcmp(pk_run_text(query->peer, query->peer->name), pk_run_text(run, run->name)) < 0
            ? query->peer
            : run;
    struct pk_strtab found = {0};
    bool ok = find_own(first, &found, err) && (!query->peer || find_own(first == run ? query->peer : run, &found, err));
    for (size_t id = 1; ok && found.texts.count && id < run->recorded_frames; id++)
        hidden[id] |= pk_strtab_find(&found, pk_strtab_text(&run->strings, run->frames.items[id].function)) != 0;
    ok = ok &&
         (!notes || !found.texts.count || note_names(&were_hidden, found.texts.items, found.texts.count, notes, err));
    pk_strtab_fini(&found);
    return ok;
}

/* Fills `selves`, by function, and gives the largest. */
static pk_string_id weigh_leaves(const struct pk_selection *selection, pk_weight *selves) {
    const struct pk_run *run = selection->run;
    pk_string_id largest = 0;
    for (size_t i = 0; i < selection->items.count; i++) {
        pk_stack_id stack = selection->items.items[i].sample.stack;
        while (stack && selection->hidden[run->stacks.nodes.items[stack].key])
            stack = pk_run_parent(run, stack);
        pk_string_id function = pk_run_leaf(run, stack)->function;
        selves[function] += selection->items.items[i].weight;
        largest = selves[function] > selves[largest] ? function : largest;
    }
    return largest;
}

bool pk_wrappers_suggest(struct pk_run *run, const struct pk_query *query, struct pk_selection *selection,
                         struct pk_error *err) {
    if (!selection->type->is_heap || query->keep_wrappers || selection->total <= 0 || pk_query_transforms(query))
        return true;
    pk_weight *selves, whole = selection->total * selection->divisor, wrapped = 0;
    if (!pk_array_new(selves, pk_strtab_size(&run->strings), err))
        return false;
    /* The search is spared where no row is large enough to matter. */
    pk_string_id largest = weigh_leaves(selection, selves);
    struct pk_text name = pk_strtab_text(&run->strings, largest);
    struct pk_strtab found = {0};
    bool ok = selves[largest] < whole / 4 || find_own(run, &found, err);
    for (size_t i = 0; i < found.texts.count; i++)
        wrapped += selves[pk_strtab_find(&run->strings, found.texts.items[i])];
    if (ok && wrapped > whole / 2 && pk_strtab_find(&found, name))
        ok = note_names(&could_hide, &name, 1, &selection->notes, err);
    pk_strtab_fini(&found);
    free(selves);
    return ok;
}
