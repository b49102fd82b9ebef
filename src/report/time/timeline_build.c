#include "report/time/timeline_build.h"

#include "model/events/levels.h"
#include "report/query/items.h"
#include "report/query/pipeline.h"
#include "report/time/bands.h"
#include "report/time/heap_query.h"
#include "report/time/readings.h"
#include "report/time/series.h"

static const struct pk_note_kind mean_of_repeats = {
    "timeline.mean-of-repeats", PK_NOTE_HINT,
    .wording = "This is the mean of {} repeats, whose peaks need not have come at one time."};

struct builder {
    struct pk_run *run;
    const struct pk_query *query;
    struct pk_timeline *timeline;
    uint32_t measure;
    const struct pk_measure_type *type;
    const struct pk_heap_measure *of_heap; /* NULL if it is none of the heap's */
    struct pk_window window;
    pk_edges edges;
    struct pk_banding banding;
    struct pk_pipeline pipeline;
    int64_t *highest_times; /* by point, of the profile traced last */
};

static const char *choose_measure(const struct pk_run *run, const char *by) {
    if (!by)
        return pk_run_offers(run, "live") ? "live" : pk_run_default_measure(run);
    return pk_measure_type(by)->derived_from ? pk_measure_type(by)->derived_from : by;
}

bool pk_timeline_exists(const struct pk_run *run, const char *measure) {
    uint32_t index;
    return pk_run_find_measure(run, choose_measure(run, measure), &index) && pk_measure_has_time(run, index);
}

size_t pk_timeline_quick_points(const struct pk_run *run, size_t wanted) {
    enum { MANY_CHECKPOINTS = 100 }; /* some million events, which take 30 ms to replay */
    size_t checkpoints = 0;
    for (size_t i = 0; i < run->chunks.count; i++)
        checkpoints += run->chunks.items[i].kind == PK_CHUNK_HEAP_LIVE;
    return checkpoints >= MANY_CHECKPOINTS && wanted > PK_GRID_SLICES ? PK_GRID_SLICES : wanted;
}

static bool is_level(const struct builder *b) {
    return b->type->form == PK_FORM_LEVEL;
}

/* A timeline shows every dump. */
static bool drop_dump_notes(struct pk_notes *notes, struct pk_error *err) {
    struct pk_notes all = *notes;
    *notes = (struct pk_notes){0};
    bool ok = true;
    for (size_t i = 0; ok && i < pk_notes_count(&all); i++)
        if (!pk_notes_is(&all, i, &pk_note_which_dump) && !pk_notes_is(&all, i, &pk_note_between_dumps))
            ok = pk_notes_copy(notes, &all, i, NULL, err);
    pk_notes_fini(&all);
    return ok;
}

static bool select_measure(struct builder *b, struct pk_error *err) {
    struct pk_run *run = b->run;
    struct pk_query query = *b->query;
    if (query.at)
        return pk_fail(err, PK_E_USAGE, "a timeline shows a window: use --from and --to in place of --at");
    query.group = pk_query_group(run, b->query);
    const char *measure =
        choose_measure(run, query.by && query.by != query.group ? pk_query_measure(run, &query) : NULL);
    bool exists = pk_run_find_measure(run, measure, &b->measure);
    if (exists && !pk_measure_has_time(run, b->measure))
        return pk_fail_timeless(run, measure, err);
    b->type = pk_measure_type(measure);
    b->of_heap = pk_heap_measure_named(measure);
    /* Resident memory is split by its kinds, unless something else is asked for. */
    if (!query.group && b->type->moment == PK_MOMENT_HIGHEST)
        query.group = PK_LABEL_MEMORY;
    query.by = measure;
    query.at = exists && is_level(b) ? "peak" : NULL;
    return pk_select(run, &query, &b->timeline->selection, err) &&
           drop_dump_notes(&b->timeline->selection.notes, err) && pk_window_parse(run, b->query, &b->window, err);
}

/* A rate needs some ten samples, or steps of a coarse clock, in each slice, or it shows only their noise. */
static size_t limit_rate_points(const struct builder *b, size_t most) {
    enum { PER_SLICE = 10, FEWEST = 20 };
    const struct pk_window *window = &b->window;
    const struct pk_selection *selection = &b->timeline->selection;
    int64_t span = (window->to < window->axis.end ? window->to : window->axis.end) - window->from;
    uint64_t grains = selection->accuracy == PK_SAMPLED ? selection->noise.observations : UINT64_MAX;
    if (window->axis.resolution && span > 0 && (uint64_t)(span / window->axis.resolution) < grains)
        grains = (uint64_t)(span / window->axis.resolution);
    uint64_t enough = grains / PER_SLICE > FEWEST ? grains / PER_SLICE : FEWEST;
    return enough < most ? enough : most;
}

static bool add_point(struct pk_timeline *timeline, int64_t start, int64_t end, struct pk_error *err) {
    struct pk_timeline_point point = {.start = start, .end = end};
    return pk_vec_push(&timeline->points, point, err);
}

static bool add_points(struct builder *b, struct pk_error *err) {
    const int64_t *edges = b->edges.items;
    for (size_t i = 0; i + 1 < b->edges.count; i++)
        if (!add_point(b->timeline, edges[i], edges[b->timeline->kind == PK_TIMELINE_DUMPS ? i : i + 1], err))
            return false;
    return true;
}

/* Follows one profile's live set. */
struct tracer {
    struct pk_heap_view view;
    uint32_t *members; /* by cell; LEFT_OUT if the filters do not keep it */
    pk_weight *weights;
    bool *counted;
    bool is_plain;     /* it follows all bytes, which the checkpoints know */
    uint64_t position; /* of the state that the newest point shows */
    pk_weight total;   /* in that state */
};

#define LEFT_OUT UINT32_MAX

static bool open_tracer(struct builder *b, uint32_t profile, struct tracer *t, struct pk_error *err) {
    *t = (struct tracer){.is_plain = !b->of_heap->objects};
    if (!pk_heap_view_open(b->run, profile, &t->view, err))
        return false;
    const struct pk_heap_index *index = &t->view.heap.index;
    size_t count = index->cells.count;
    if (!pk_array_new(t->members, count, err) || !pk_array_new(t->weights, count, err) ||
        !pk_array_new(t->counted, count, err))
        return false;
    t->members[0] = LEFT_OUT;
    for (size_t i = 1; i < count; i++) {
        const struct pk_cell *cell = &index->cells.items[i];
        struct pk_sample sample = {profile, cell->stack, cell->labels};
        t->counted[i] = pk_pipeline_pass(&b->pipeline, &sample);
        t->is_plain &= t->counted[i];
        t->members[i] = LEFT_OUT;
        if (!t->counted[i])
            continue;
        t->weights[i] = pk_charge_weight(&index->units.items[cell->unit], b->of_heap->objects);
        if (!pk_banding_member(&b->banding, sample.stack, sample.labels, &t->members[i], err))
            return false;
    }
    return true;
}

static void close_tracer(struct tracer *t) {
    pk_heap_view_close(&t->view);
    free(t->members);
    free(t->weights);
    free(t->counted);
}

/* Makes `point` show the state at `position`. */
static bool move_to(struct builder *b, struct tracer *t, size_t point, uint64_t position, struct pk_error *err) {
    struct pk_heap_view *view = &t->view;
    if (!pk_heap_sum(&view->heap, PK_FLOW_LIVE, t->position, position, &view->tally, err))
        return false;
    for (uint32_t cell = 0; pk_tally_next(&view->tally, &cell); cell++) {
        pk_weight change = pk_heap_view_weight(view, cell, b->of_heap->objects);
        if (!change || t->members[cell] == LEFT_OUT)
            continue;
        t->total += change;
        if (!pk_banding_add(&b->banding, point, t->members[cell], change, err))
            return false;
    }
    pk_tally_clear(&view->tally);
    t->position = position;
    return true;
}

static bool trace_slices(struct builder *b, struct tracer *t, struct pk_error *err) {
    struct pk_level level = {t->weights, t->counted, b->of_heap->objects};
    for (size_t i = 0; i < b->timeline->points.count; i++) {
        struct pk_timeline_point *point = &b->timeline->points.items[i];
        uint64_t start;
        struct pk_swing swing;
        /* Moving to the start first would cost a second pass over the checkpoints, and is only needed to keep a
         * replay from going back to the segment before. */
        if (!t->is_plain && (!pk_heap_view_state(&t->view, point->start, &start, err) || !move_to(b, t, i, start, err)))
            return false;
        if (!pk_heap_view_swing(&t->view, t->is_plain ? NULL : &level, point->start, point->end, &start, &swing, err) ||
            !move_to(b, t, i, swing.rise_end, err))
            return false;
        point->lowest += t->total - swing.highest + swing.lowest;
        b->highest_times[i] = swing.highest_time;
    }
    return true;
}

/* Each moment of a profile of snapshots is one snapshot. */
static bool trace_snapshots(struct builder *b, struct tracer *t, struct pk_error *err) {
    struct pk_heap *heap = &t->view.heap;
    struct pk_timeline *timeline = b->timeline;
    for (size_t i = 0; i < heap->index.segments.count; i++) {
        if (!pk_heap_load(heap, &heap->index.segments.items[i], err))
            return false;
        for (size_t j = 0; j < heap->segment.moments.count; j++) {
            int64_t time = heap->segment.moments.items[j].time;
            if (time >= b->window.from && time < b->window.to && !add_point(timeline, time, time, err))
                return false;
        }
    }
    for (size_t i = 0; i < timeline->points.count; i++) {
        uint64_t position;
        if (!pk_heap_view_state(&t->view, timeline->points.items[i].start, &position, err) ||
            !move_to(b, t, i, position, err))
            return false;
    }
    return timeline->points.count || pk_fail(err, PK_E_USAGE, "no snapshot with stacks lies in the window");
}

/* What a cell of a level is shown as, and how far it has moved since it was last shown. */
struct level_share {
    pk_weight unshown;
    uint32_t member;
};

struct level_tracer {
    struct pk_level_walk walk;
    PK_VEC(struct level_share) shares; /* by cell */
    PK_VEC(uint32_t) moved;            /* the cells that may have something unshown */
    pk_weight total;                   /* of those that the filters keep */
};

static bool step_level(struct builder *b, struct level_tracer *t, struct pk_error *err) {
    if (!pk_level_walk_step(&t->walk, err))
        return false;
    while (t->shares.count < t->walk.cells.list.count) {
        const struct pk_level_cell *cell = &t->walk.cells.list.items[t->shares.count];
        struct pk_sample sample = {t->walk.reader.profile, cell->stack, cell->labels};
        struct level_share share = {.member = LEFT_OUT};
        if ((pk_pipeline_pass(&b->pipeline, &sample) &&
             !pk_banding_member(&b->banding, sample.stack, sample.labels, &share.member, err)) ||
            !pk_vec_push(&t->shares, share, err))
            return false;
    }
    for (size_t i = 0; i < t->walk.changes.count; i++) {
        const struct pk_level_change *change = &t->walk.changes.items[i];
        struct level_share *share = &t->shares.items[change->cell];
        if (share->member == LEFT_OUT)
            continue;
        if (!share->unshown && !pk_vec_push(&t->moved, change->cell, err))
            return false;
        share->unshown += change->weight;
        t->total += change->weight;
    }
    return true;
}

/* Makes `point` show the present state. */
static bool show_level(struct builder *b, struct level_tracer *t, size_t point, struct pk_error *err) {
    while (t->moved.count) {
        struct level_share *share = &t->shares.items[t->moved.items[--t->moved.count]];
        if (share->unshown && !pk_banding_add(&b->banding, point, share->member, share->unshown, err))
            return false;
        share->unshown = 0;
    }
    return true;
}

static bool trace_level(struct builder *b, uint32_t profile, struct pk_error *err) {
    struct level_tracer t = {0};
    bool ok = pk_level_walk_open(b->run, profile, b->measure, &t.walk, err);
    for (size_t i = 0; ok && i < b->timeline->points.count; i++) {
        struct pk_timeline_point *point = &b->timeline->points.items[i];
        while (ok && t.walk.next_time <= point->start)
            ok = step_level(b, &t, err);
        pk_weight highest = t.total, lowest = t.total;
        b->highest_times[i] = point->start;
        ok = ok && show_level(b, &t, i, err);
        while (ok && t.walk.next_time < point->end) {
            int64_t time = t.walk.next_time;
            ok = step_level(b, &t, err) && (t.total <= highest || show_level(b, &t, i, err));
            b->highest_times[i] = t.total > highest ? time : b->highest_times[i];
            highest = t.total > highest ? t.total : highest;
            lowest = t.total < lowest ? t.total : lowest;
        }
        point->lowest += lowest;
    }
    pk_level_walk_close(&t.walk);
    pk_vec_free(&t.shares);
    pk_vec_free(&t.moved);
    return ok;
}

static bool trace_heap(struct builder *b, uint32_t profile, struct pk_error *err) {
    struct tracer t;
    bool ok = open_tracer(b, profile, &t, err) &&
              (b->timeline->kind == PK_TIMELINE_DUMPS ? trace_snapshots(b, &t, err) : trace_slices(b, &t, err));
    close_tracer(&t);
    return ok;
}

static bool trace_profiles(struct builder *b, struct pk_error *err) {
    bool by_snapshot = b->timeline->kind == PK_TIMELINE_DUMPS;
    bool ok = pk_pipeline_init(&b->pipeline, b->run, b->query, b->type->name, NULL, err) &&
              (by_snapshot || (add_points(b, err) && pk_array_new(b->highest_times, b->timeline->points.count, err)));
    for (uint32_t i = 0; ok && i < b->run->profiles.count; i++)
        if (pk_profile_has(b->run, i, b->measure))
            ok = b->of_heap ? trace_heap(b, i, err) : trace_level(b, i, err);
    return ok;
}

static bool add_slice_weight(void *context, size_t slice, enum pk_slice_part part, pk_stack_id stack,
                             pk_labels_id labels, pk_weight weight, struct pk_error *err) {
    struct pk_banding *banding = context;
    uint32_t member;
    return part != PK_SLICE_SUM || (pk_banding_member(banding, stack, labels, &member, err) &&
                                    pk_banding_add(banding, slice, member, weight, err));
}

static double height(const struct pk_timeline *timeline, size_t index) {
    const struct pk_timeline_point *point = &timeline->points.items[index];
    return (double)point->total / (timeline->kind == PK_TIMELINE_RATE ? (double)(point->end - point->start) : 1);
}

static void settle_points(struct builder *b) {
    struct pk_timeline *timeline = b->timeline;
    struct pk_timeline_point *points = timeline->points.items;
    size_t highest = 0;
    for (size_t i = 0; i < timeline->points.count; i++) {
        points[i].lowest = timeline->kind == PK_TIMELINE_LEVEL
                               ? pk_selection_mean(&timeline->selection, points[i].lowest)
                               : points[i].total;
        if (timeline->kind == PK_TIMELINE_RATE ? height(timeline, i) > height(timeline, highest)
                                               : points[i].total > points[highest].total)
            highest = i;
    }
    timeline->peak.point = highest;
    timeline->peak.total = points[highest].total;
    timeline->peak.time =
        b->highest_times && b->run->profiles.count == 1 ? b->highest_times[highest] : points[highest].start;
    timeline->start = b->edges.items[0];
    timeline->end = b->edges.items[b->edges.count - 1] - b->window.axis.is_series;
}

static enum pk_timeline_kind choose_kind(const struct builder *b) {
    struct pk_clock clock;
    if (b->window.axis.is_series || (is_level(b) && b->of_heap && b->run->profiles.count == 1 &&
                                     pk_clock_read(b->run, 0, &clock) && clock.has_snapshots))
        return PK_TIMELINE_DUMPS;
    return is_level(b) ? PK_TIMELINE_LEVEL : PK_TIMELINE_RATE;
}

static bool build(struct builder *b, struct pk_timeline_options options, struct pk_error *err) {
    struct pk_timeline *timeline = b->timeline;
    if (!select_measure(b, err))
        return false;
    const char *measure = timeline->selection.measure;
    bool is_series = b->window.axis.is_series;
    size_t most = options.points ? options.points : PK_GRID_SLICES;
    timeline->kind = choose_kind(b);
    if (timeline->kind == PK_TIMELINE_RATE)
        most = limit_rate_points(b, most);
    if (!pk_slices_edges(b->run, b->query, most, &b->edges, &timeline->time_unit, err) ||
        !pk_banding_init(&b->banding, timeline, err))
        return false;
    struct pk_slice_visitor visitor = {add_slice_weight, &b->banding};
    bool ok = is_level(b) && !is_series
                  ? trace_profiles(b, err)
                  : add_points(b, err) && pk_slices_visit(b->run, b->query, measure, &b->edges, visitor, err);
    bool are_changes = is_level(b) || (is_series && pk_series_is_cumulative(b->run, measure));
    if (!ok || !pk_banding_finish(&b->banding, options.top, are_changes, err))
        return false;
    settle_points(b);
    if (timeline->kind == PK_TIMELINE_LEVEL && timeline->selection.divisor > 1 &&
        !pk_notes_put(&timeline->selection.notes, &mean_of_repeats, PK_NOTE_VALUES(PK_INT(timeline->selection.divisor)),
                      err))
        return false;
    return is_series || pk_readings_collect(timeline, &b->edges, err);
}

bool pk_timeline_build(struct pk_run *run, const struct pk_query *query, struct pk_timeline_options options,
                       struct pk_timeline *out, struct pk_error *err) {
    *out = (struct pk_timeline){0};
    struct builder b = {.run = run, .query = query, .timeline = out};
    bool ok = build(&b, options, err);
    pk_vec_free(&b.edges);
    pk_banding_fini(&b.banding);
    pk_pipeline_fini(&b.pipeline);
    free(b.highest_times);
    return ok;
}

void pk_timeline_fini(struct pk_timeline *timeline) {
    pk_selection_fini(&timeline->selection);
    pk_vec_free(&timeline->points);
    for (size_t i = 0; i < timeline->bands.count; i++)
        free(timeline->bands.items[i].values);
    pk_vec_free(&timeline->bands);
    for (size_t i = 0; i < timeline->counters.count; i++)
        pk_vec_free(&timeline->counters.items[i].readings);
    pk_vec_free(&timeline->counters);
    pk_vec_free(&timeline->marks);
    pk_strtab_fini(&timeline->names);
}
