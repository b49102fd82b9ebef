#include "report/query/unnamed.h"

/* Not those that warn of wrong names. */
static bool is_about_unnamed(const char *kind) {
    static const char *const kinds[] = {"symbols.stripped",    "symbols.missing",      "symbols.unusable",
                                        "symbols.other-build", "symbols.more-missing", "symbols.jit"};
    for (size_t i = 0; i < PK_COUNT(kinds); i++)
        if (strcmp(kind, kinds[i]) == 0)
            return true;
    return false;
}

static bool is_unnamed(const char *name) {
    return strstr(name, "+0x") || strncmp(name, "0x", 2) == 0 || strstr(name, "[unknown]");
}

static bool is_little_unnamed(const struct pk_selection *selection, bool *is_little, struct pk_error *err) {
    const struct pk_run *run = selection->run;
    bool *frames = NULL, *stacks = NULL;
    bool ok = pk_array_new(frames, run->frames.count, err) && pk_array_new(stacks, pk_tree_size(&run->stacks), err);
    for (size_t id = 1; ok && id < run->frames.count; id++)
        frames[id] = !selection->hidden[id] && is_unnamed(pk_run_text(run, run->frames.items[id].function));
    for (pk_stack_id id = 1; ok && id < pk_tree_size(&run->stacks); id++)
        stacks[id] = stacks[pk_run_parent(run, id)] || frames[run->stacks.nodes.items[id].key];
    double all = 0, unnamed = 0;
    for (size_t i = 0; ok && i < selection->items.count; i++) {
        double size = pk_weight_real(pk_weight_abs(selection->items.items[i].weight));
        all += size;
        unnamed += stacks[selection->items.items[i].sample.stack] ? size : 0;
    }
    *is_little = unnamed < all / 100;
    free(frames);
    free(stacks);
    return ok;
}

bool pk_unnamed_weigh_notes(struct pk_selection *selection, struct pk_error *err) {
    struct pk_notes *notes = &selection->notes;
    bool any = false, is_little = false;
    for (size_t i = 0; i < pk_notes_count(notes); i++)
        any |= is_about_unnamed(pk_notes_kind(notes, i));
    if (any && !is_little_unnamed(selection, &is_little, err))
        return false;
    for (size_t i = 0; is_little && i < pk_notes_count(notes); i++)
        notes->tags.items[i].is_aside |= is_about_unnamed(pk_notes_kind(notes, i));
    return true;
}
