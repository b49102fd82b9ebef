#include "report/query/exact_calls.h"

#include "report/query/group.h"
#include "report/query/pattern.h"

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

static bool moves_self_weights(const struct pk_query *query, const struct pk_selection *selection) {
    bool collapses = false;
    for (size_t i = 0; i < query->collapse.count; i++)
        collapses |= strcmp(query->collapse.items[i], "templates") != 0;
    return collapses || query->prune.count || query->root.count || query->hide.count || query->show.count ||
           hides_any(selection) || pk_group_has(selection->group, "stack");
}

static bool has_bounds_for_cums(const struct pk_run *run) {
    for (size_t i = 0; i < run->notes.count; i++)
        if (strcmp(pk_run_text(run, run->notes.items[i].kind), PK_CALLS_CYCLES_NOTE) == 0)
            return true;
    return false;
}

/* A filter for one function keeps or drops its cumulative weight. The files have that, so they can vouch for the total.
 */
static bool check_filtered_total(const struct pk_query *query, const struct pk_selection *selection, bool *is_own,
                                 struct pk_error *err) {
    const struct pk_run *run = selection->run;
    const pk_string_list *typed = query->focus.count ? &query->focus : &query->ignore;
    *is_own = query->focus.count + query->ignore.count == 1 && selection->calls.has_cums && !has_bounds_for_cums(run);
    if (!*is_own)
        return true;
    bool *matches = NULL;
    bool ok =
        pk_array_new(matches, run->frames.count, err) &&
        pk_pattern_mark_frames(run, query, query->focus.count ? "focus" : "ignore", typed->items, 1, matches, err);
    pk_string_id function = 0;
    pk_weight cum = 0;
    for (size_t i = 0; ok && i < selection->calls.list.count; i++) {
        const struct pk_call_figure *figure = &selection->calls.list.items[i];
        if (figure->caller || !matches[figure->callee])
            continue;
        *is_own &= !function || function == run->frames.items[figure->callee].function;
        function = run->frames.items[figure->callee].function;
        cum += figure->weight;
    }
    free(matches);
    pk_weight estimate = query->focus.count ? selection->total : selection->unfiltered_total - selection->total;
    pk_weight miss = pk_weight_abs(estimate - pk_selection_mean(selection, cum));
    /* A file's times need not add up to the last digit. */
    *is_own &= miss < pk_weight_of(1) / 2 || (selection->accuracy != PK_EXACT && miss <= selection->total / 1000);
    return ok;
}

static bool mark_estimates(const struct pk_query *query, struct pk_selection *selection, struct pk_error *err) {
    bool filters = pk_query_filters_stacks(query), is_total_own = true;
    if (filters && !check_filtered_total(query, selection, &is_total_own, err))
        return false;
    if (!is_total_own) {
        selection->estimated = PK_ESTIMATED_TOTAL;
        selection->total_accuracy = PK_UNKNOWN;
    } else if (filters || moves_self_weights(query, selection)) {
        selection->estimated = PK_ESTIMATED_SELVES;
    }
    if (selection->estimated)
        selection->accuracy = PK_UNKNOWN;
    return true;
}

bool pk_exact_calls_select(const struct pk_query *query, struct pk_selection *selection, struct pk_error *err) {
    struct pk_call_figures *calls = &selection->calls;
    uint32_t measure;
    if (!pk_run_find_measure(selection->run, selection->measure, &measure))
        return true;
    /* Of a series, the query may have picked another dump than the last, or several. */
    struct pk_scope scope = pk_run_scope(selection->run, measure);
    bool is_one_dump = true;
    for (size_t i = 0; scope.one_profile && i < selection->items.count; i++) {
        is_one_dump &= !i || selection->items.items[i].sample.profile == scope.profile;
        scope.profile = selection->items.items[i].sample.profile;
    }
    if (!pk_calls_read(selection->run, measure, scope, calls, err))
        return false;
    calls->is_whole &= is_one_dump;
    calls->has_cums &= is_one_dump;
    if (!calls->has_estimates)
        return true;
    if (!mark_estimates(query, selection, err))
        return false;
    const struct pk_note_kind *note = calls->has_cums ? &exact_note : &counts_note;
    if (pk_query_reshapes(query) || hides_any(selection))
        note = &reshaped_note;
    else if (!calls->is_whole || selection->total != selection->unfiltered_total || !is_by_function(selection->group))
        note = &regrouped_note;
    if (note == &reshaped_note || note == &regrouped_note) {
        pk_vec_free(&calls->list);
        calls->is_whole = calls->has_cums = false;
    }
    if (!selection->estimated && !calls->has_cums)
        selection->estimated = PK_ESTIMATED_CUMS;
    return pk_notes_put(&selection->notes, note, NULL, err);
}

bool pk_notes_say_estimated(const struct pk_notes *notes) {
    for (size_t i = 0; i < pk_notes_count(notes); i++)
        if (pk_notes_is(notes, i, &exact_note) || pk_notes_is(notes, i, &counts_note) ||
            pk_notes_is(notes, i, &regrouped_note) || pk_notes_is(notes, i, &reshaped_note))
            return true;
    return false;
}
