#include "report/history/points.h"

#include "report/diff/noise.h"
#include "report/query/group.h"
#include "report/stats/student.h"

#include <assert.h>
#include <math.h>

enum { MOST_RUN_NOTES = 8 };

static const struct pk_note_kind runs_left_out = {
    "history.left-out", PK_NOTE_CAUTION, .wording = "Left out for lack of '{}' in {}: {count} run{s}, such as '{}'."};

static bool filters(const struct pk_query *query) {
    return pk_query_has_time(query) || pk_query_filters_stacks(query) || query->labels.count || query->threads.count ||
           query->processes.count || query->min_size || query->max_size;
}

static bool keep_text(struct pk_points *points, const char *text, const char **kept, struct pk_error *err) {
    *kept = text ? pk_arena_copy(&points->arena, text, strlen(text)) : NULL;
    return *kept || !text || pk_fail_memory(err);
}

static bool check_group(const struct pk_selection *selection, const char *group, struct pk_error *err) {
    struct pk_grouping grouping = {0};
    struct pk_strtab names = {0};
    bool ok = !group || pk_grouping_init(&grouping, selection->run, group, NULL, NULL, &names, err);
    pk_grouping_fini(&grouping);
    pk_strtab_fini(&names);
    return ok;
}

/* `*run` is an outline, and is replaced by the whole run where that is needed. */
static bool select_total(const struct pk_points *points, int64_t id, struct pk_run **run,
                         struct pk_selection *selection, struct pk_error *err) {
    const struct pk_query *query = &points->query;
    /* No transform or group changes a total. One run is enough to find the mistakes in them. */
    bool is_trial = !points->items.count && (pk_query_transforms(query) || query->group);
    if (!filters(query) && !is_trial) {
        if (pk_select(*run, &(struct pk_query){.by = query->by}, selection, err))
            return true;
        if (err->code != PK_E_NOT_FOUND)
            return false;
        pk_selection_fini(selection);
    }
    pk_run_free(*run);
    *run = NULL;
    return pk_store_load(points->store, id, run, err) && pk_select(*run, query, selection, err) &&
           (!is_trial || check_group(selection, query->group, err));
}

static bool measure_repeats(const struct pk_selection *selection, struct pk_point *point, struct pk_error *err) {
    const struct pk_run *run = selection->run;
    pk_weight *totals;
    if (!pk_array_new(totals, run->profiles.count, err))
        return false;
    for (size_t i = 0; i < selection->items.count; i++)
        totals[selection->items.items[i].sample.profile] += selection->items.items[i].weight;
    for (size_t i = 0; i < run->profiles.count; i++)
        if (run->profiles.items[i].measures & selection->stored_measures)
            point->repeat_variance +=
                pow(pk_weight_real(totals[i] - point->total), 2) / (point->repeats - 1) / point->repeats;
    free(totals);
    return true;
}

static bool measure_noise(const struct pk_selection *selection, struct pk_point *point, struct pk_error *err) {
    if (point->repeats > 1 && !measure_repeats(selection, point, err))
        return false;
    double total = fabs(pk_weight_real(point->total)), sampling = point->noise.variance;
    /* The ticks of a clock add up to its time, give or take one. */
    if (!selection->type->is_heap && total > 0)
        sampling = fmin(sampling, pow(sampling / total, 2) / 4);
    point->least_variance = fmax(point->repeat_variance, sampling);
    if (point->accuracy == PK_SAMPLED && !point->total)
        point->unseen =
            pow(pk_student_critical(PK_DIFF_ALPHA, INFINITY), 2) * pk_selection_quantum(selection) / point->repeats;
    return true;
}

static bool adopt_notes(struct pk_points *points, const struct pk_notes *notes, const char *run, struct pk_error *err) {
    for (size_t i = 0; i < pk_notes_count(notes) && pk_notes_count(&points->notes) < MOST_RUN_NOTES; i++) {
        bool is_known = false;
        for (size_t k = 0; k < pk_notes_count(&points->notes); k++)
            is_known |= strcmp(pk_notes_kind(&points->notes, k), pk_notes_kind(notes, i)) == 0;
        if (!is_known && notes->tags.items[i].severity != PK_NOTE_HINT &&
            !pk_notes_copy(&points->notes, notes, i, run, err))
            return false;
    }
    return true;
}

static bool add_point(struct pk_points *points, const struct pk_listed_run *listed,
                      const struct pk_selection *selection, struct pk_error *err) {
    if (!points->unit && !keep_text(points, selection->unit, &points->unit, err))
        return false;
    if (strcmp(selection->unit, points->unit) != 0)
        return true;
    struct pk_point point = {.run = listed,
                             .total = selection->total,
                             .accuracy = selection->total_accuracy,
                             .repeats = selection->divisor,
                             .noise = selection->noise};
    points->is_estimated |= selection->estimated == PK_ESTIMATED_TOTAL;
    points->is_all_filtered_out =
        !selection->items.count && (points->is_all_filtered_out || !points->items.count) && filters(&points->query);
    return measure_noise(selection, &point, err) && adopt_notes(points, &selection->notes, listed->name, err) &&
           pk_vec_push(&points->items, point, err);
}

/* `lack` gets the error of the last run that lacks the measure. */
static bool read_run(struct pk_points *points, const struct pk_listed_run *listed, struct pk_error *lack,
                     struct pk_error *err) {
    struct pk_run *run = NULL;
    struct pk_selection selection = {0};
    if (!pk_store_load_outline(points->store, listed->id, &run, err))
        return false;
    struct pk_query query = points->query;
    const char *measure = pk_query_measure(run, &query);
    struct pk_error ignored;
    bool ok = points->measure || (keep_text(points, measure, &points->measure, err) &&
                                  keep_text(points, pk_query_group(run, &query), &points->query.group, err));
    points->query.by = measure = points->measure;
    if (ok && pk_measure_find_stored(run, &measure, &(uint32_t){0}, lack->text[0] ? &ignored : lack))
        ok = (select_total(points, listed->id, &run, &selection, err) ||
              (err->code == PK_E_USAGE && points->items.count && pk_wrap(err, "%s", listed->name))) &&
             add_point(points, listed, &selection, err);
    pk_selection_fini(&selection);
    pk_run_free(run);
    return ok;
}

bool pk_points_read(struct pk_points *points, struct pk_error *err) {
    const struct pk_listing *listing = points->listing;
    const char *left_out = NULL;
    struct pk_error lack = {0};
    for (size_t i = listing->runs.count; i-- > 0;) {
        size_t before = points->items.count;
        if (!read_run(points, &listing->runs.items[i], &lack, err))
            return false;
        if (!left_out && points->items.count == before)
            left_out = listing->runs.items[i].name;
    }
    size_t count = points->items.count;
    if (!count) {
        *err = lack;
        return false;
    }
    assert(points->measure && points->unit);
    for (size_t i = 0; i < count / 2; i++) {
        struct pk_point later = points->items.items[i];
        points->items.items[i] = points->items.items[count - 1 - i];
        points->items.items[count - 1 - i] = later;
    }
    return !left_out || pk_notes_put(&points->notes, &runs_left_out,
                                     PK_NOTE_VALUES(PK_STRING(points->measure), PK_STRING(points->unit),
                                                    PK_INT(listing->runs.count - count), PK_STRING(left_out)),
                                     err);
}

void pk_points_fini(struct pk_points *points) {
    pk_vec_free(&points->items);
    pk_notes_fini(&points->notes);
    pk_arena_fini(&points->arena);
}
