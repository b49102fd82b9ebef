#include "report/query/exact_calls.h"

#include "report/query/group.h"

#define CALLS_ONLY "The file holds calls, not stacks"

static const struct pk_note_kind exact_note = {
    "calls.exact", PK_NOTE_CAUTION,
    .wording = CALLS_ONLY
    ", so whole stacks and exports are estimated. The figures of top, callers, graph and diff are its own."};
static const struct pk_note_kind counts_note = {
    "calls.counts", PK_NOTE_CAUTION,
    .wording =
        CALLS_ONLY ", so whole stacks and cumulative counts are estimated. Self counts and callers are its own."};
static const struct pk_note_kind regrouped_note = {
    "calls.regrouped", PK_NOTE_CAUTION,
    .wording = CALLS_ONLY ", so stacks and cumulative figures are estimated. Those of --group=function are its own."};
static const struct pk_note_kind reshaped_note = {
    "calls.reshaped", PK_NOTE_SERIOUS,
    .wording =
        CALLS_ONLY ", so these figures are estimated: filters and transforms work on stacks that may never have run."};

static bool is_by_function(const char *groups) {
    for (size_t i = 0; pk_group_at(i); i++)
        if (pk_group_at(i)->by_frame == PK_BY_FUNCTION)
            return strcmp(groups, pk_group_at(i)->name) == 0;
    return false;
}

static bool hides_any(const struct pk_selection *selection) {
    for (size_t frame = 1; selection->hidden && frame < selection->run->frames.count; frame++)
        if (selection->hidden[frame])
            return true;
    return false;
}

bool pk_exact_calls_select(const struct pk_query *query, struct pk_selection *selection, struct pk_error *err) {
    struct pk_call_figures *calls = &selection->calls;
    uint32_t measure;
    if (!pk_run_find_measure(selection->run, selection->measure, &measure))
        return true;
    if (!pk_calls_read(selection->run, measure, calls, err))
        return false;
    if (!calls->has_estimates)
        return true;
    const struct pk_note_kind *note = calls->has_cums ? &exact_note : &counts_note;
    if (pk_query_reshapes(query) || hides_any(selection))
        note = &reshaped_note;
    else if (!calls->is_whole || selection->total != selection->unfiltered_total || !is_by_function(selection->group))
        note = &regrouped_note;
    if (note == &reshaped_note || note == &regrouped_note) {
        pk_vec_free(&calls->list);
        calls->is_whole = calls->has_cums = false;
    }
    return pk_notes_put(&selection->notes, note, NULL, err);
}

bool pk_notes_say_estimated(const struct pk_notes *notes) {
    for (size_t i = 0; i < pk_notes_count(notes); i++)
        if (pk_notes_is(notes, i, &exact_note) || pk_notes_is(notes, i, &counts_note) ||
            pk_notes_is(notes, i, &regrouped_note) || pk_notes_is(notes, i, &reshaped_note))
            return true;
    return false;
}
