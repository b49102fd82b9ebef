#include "report/query/filter.h"

#include "report/query/label_filter.h"
#include "report/query/pattern.h"

static const struct pk_note_kind nothing_passes = {"filter.empty", PK_NOTE_SERIOUS,
                                                   .wording = "No stack passes the filters.{}"};

/* Keeps only the stacks that hold a matching function, or only those that do not. */
static bool narrow_stacks(struct pk_filter *filter, const struct pk_run *run, const struct pk_query *query,
                          const char *pattern, bool wanted, struct pk_error *err) {
    size_t size = run->stacks.nodes.count;
    bool *frames = NULL, *holds = NULL;
    bool ok = pk_array_new(frames, run->frames.count, err) && pk_array_new(holds, size, err) &&
              pk_pattern_mark_frames(run, query, wanted ? "focus" : "ignore", &pattern, 1, frames, err);
    for (size_t id = 0; ok && id < size; id++) {
        struct pk_node node = run->stacks.nodes.items[id];
        holds[id] = holds[node.parent] || frames[node.key];
        filter->stacks[id] &= holds[id] == wanted;
    }
    free(frames);
    free(holds);
    return ok;
}

bool pk_filter_init(struct pk_filter *out, const struct pk_run *run, const struct pk_query *query,
                    struct pk_error *err) {
    *out = (struct pk_filter){0};
    if (pk_query_filters_stacks(query)) {
        if (!pk_array_new(out->stacks, run->stacks.nodes.count, err))
            return false;
        memset(out->stacks, true, run->stacks.nodes.count);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < query->focus.count; i++)
        ok = narrow_stacks(out, run, query, query->focus.items[i], true, err);
    for (size_t i = 0; ok && i < query->ignore.count; i++)
        ok = narrow_stacks(out, run, query, query->ignore.items[i], false, err);
    return ok && pk_label_filter(run, query, &out->label_sets, err);
}

void pk_filter_fini(struct pk_filter *filter) {
    free(filter->stacks);
    free(filter->label_sets);
    *filter = (struct pk_filter){0};
}

static bool explain_focus(const struct pk_run *run, const struct pk_query *query, const char *pattern,
                          struct pk_out *out, struct pk_error *err) {
    bool *frames = NULL;
    bool ok = pk_array_new(frames, run->frames.count, err) &&
              pk_pattern_mark_frames(run, query, "focus", &pattern, 1, frames, err);
    if (ok && !memchr(frames, true, run->frames.count)) {
        struct pk_suggestion suggestion = {.typed = pattern};
        for (size_t id = 1; id < run->frames.count; id++)
            pk_suggestion_offer(&suggestion, pk_run_text(run, run->frames.items[id].function));
        pk_out_printf(out, " No function matches '%s'.", pattern);
        if (suggestion.best)
            pk_out_printf(out, " Did you mean '%s'?", suggestion.best);
    }
    free(frames);
    return ok;
}

bool pk_filter_explain(const struct pk_run *run, const struct pk_query *query, struct pk_notes *notes,
                       struct pk_error *err) {
    struct pk_out why = {0};
    bool ok = pk_label_filter_explain(run, query, &why, err);
    for (size_t i = 0; ok && i < query->focus.count; i++)
        ok = explain_focus(run, query, query->focus.items[i], &why, err);
    ok = ok && pk_notes_put(notes, &nothing_passes, PK_NOTE_VALUES(PK_TEXT(pk_out_text(&why))), err) &&
         pk_out_flush(&why, err);
    pk_out_fini(&why);
    return ok;
}
