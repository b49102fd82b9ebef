#include "report/time/slices.h"

#include "model/events/levels.h"
#include "report/query/pipeline.h"
#include "report/time/heap_query.h"
#include "report/time/series.h"

/* Slices on the checkpoints' grid need no replay, which is worth having somewhat fewer of them. */
static int64_t choose_width(const struct pk_time_axis *axis, int64_t span, size_t most) {
    enum { ENOUGH = 100 };
    int64_t width = pk_slice_width(span, most), grid = pk_slice_width(axis->end, PK_GRID_SLICES);
    if (!axis->has_heap || (width < grid && (span / grid < ENOUGH || most > PK_GRID_SLICES)))
        return width;
    return (width + grid - 1) / grid * grid;
}

static bool cut_evenly(const struct pk_window *window, size_t most, pk_edges *edges, struct pk_error *err) {
    int64_t from = window->from, to = window->to < window->axis.end ? window->to : window->axis.end;
    if (from >= to)
        return pk_fail(err, PK_E_USAGE, "the run ends before the window, at %s",
                       pk_format_time(window->axis.end, window->axis.unit).text);
    int64_t width = choose_width(&window->axis, to - from, most);
    bool ok = pk_vec_push(edges, from, err);
    /* A sliver at either end would make a wild rate, so it joins its neighbour. */
    for (int64_t edge = (from / width + 1) * width; ok && edge < to && edges->count < most; edge += width)
        if (edge - from > width / 2 && to - edge > width / 2)
            ok = pk_vec_push(edges, edge, err);
    return ok && pk_vec_push(edges, to, err);
}

static bool cut_at_dumps(const struct pk_run *run, const struct pk_window *window, pk_edges *edges,
                         struct pk_error *err) {
    for (uint32_t i = 0; i < run->profiles.count; i++) {
        int64_t time = pk_dump_time(&window->axis, run, i);
        if (time >= window->from && time <= window->to && !pk_vec_push(edges, time, err))
            return false;
    }
    if (!edges->count)
        return pk_fail(err, PK_E_USAGE, "no dump lies in the window");
    int64_t end = edges->items[edges->count - 1] + 1;
    return pk_vec_push(edges, end, err);
}

bool pk_slices_edges(const struct pk_run *run, const struct pk_query *query, size_t most, pk_edges *edges,
                     const char **time_unit, struct pk_error *err) {
    struct pk_window window;
    if (!pk_window_parse(run, query, &window, err))
        return false;
    edges->count = 0;
    *time_unit = window.axis.unit;
    return window.axis.is_series ? cut_at_dumps(run, &window, edges, err) : cut_evenly(&window, most, edges, err);
}

size_t pk_slices_find(const pk_edges *edges, int64_t time) {
    size_t low = 0, high = edges->count - 1;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(edges->items[middle] <= time ? &low : &high) = middle;
    }
    return low;
}

struct scan {
    struct pk_run *run;
    uint32_t measure;
    const struct pk_heap_measure *of_heap; /* NULL if it is none of the heap's */
    const pk_edges *edges;
    struct pk_pipeline pipeline;
    struct pk_slice_visitor visitor;
};

static inline bool visit(const struct scan *scan, size_t slice, enum pk_slice_part part, struct pk_sample sample,
                         pk_weight weight, struct pk_error *err) {
    return !weight || !pk_pipeline_pass(&scan->pipeline, &sample) ||
           scan->visitor.visit(scan->visitor.context, slice, part, sample.stack, sample.labels, weight, err);
}

static bool scan_ticks(const struct scan *scan, uint32_t profile, struct pk_error *err) {
    const pk_edges *edges = scan->edges;
    struct pk_journal_reader reader = {.run = scan->run,
                                       .profile = profile,
                                       .kind = PK_CHUNK_TICKS,
                                       .from = edges->items[0],
                                       .to = edges->items[edges->count - 1]};
    const struct pk_record *tick = &reader.record;
    bool ok = true;
    while (ok && (ok = pk_journal_next(&reader, err)) && !reader.at_end)
        if (tick->measure == scan->measure)
            ok = visit(scan, pk_slices_find(edges, tick->time), PK_SLICE_SUM,
                       (struct pk_sample){profile, tick->stack, tick->labels}, tick->weight, err);
    pk_journal_reader_fini(&reader);
    return ok;
}

typedef PK_VEC(struct pk_level_change) level_changes;

static bool visit_changes(const struct scan *scan, const struct pk_level_walk *walk, size_t slice,
                          enum pk_slice_part part, const level_changes *changes, size_t count, struct pk_error *err) {
    for (size_t i = 0; i < count; i++) {
        const struct pk_level_cell *cell = &walk->cells.list.items[changes->items[i].cell];
        if (!visit(scan, slice, part, (struct pk_sample){walk->reader.profile, cell->stack, cell->labels},
                   changes->items[i].weight, err))
            return false;
    }
    return true;
}

static bool scan_levels(const struct scan *scan, uint32_t profile, struct pk_error *err) {
    const int64_t *edges = scan->edges->items;
    struct pk_level_walk walk;
    level_changes changes = {0};
    bool ok = pk_level_walk_open(scan->run, profile, scan->measure, &walk, err);
    for (size_t slice = 0; ok && slice + 1 < scan->edges->count; slice++) {
        size_t to_highest = changes.count = 0;
        for (pk_weight highest = walk.total; ok && walk.next_time < edges[slice + 1];) {
            bool is_before = walk.next_time <= edges[slice];
            ok = pk_level_walk_step(&walk, err);
            for (size_t i = 0; ok && i < walk.changes.count; i++)
                ok = pk_vec_push(&changes, walk.changes.items[i], err);
            if (is_before || walk.total > highest) {
                highest = walk.total;
                to_highest = changes.count;
            }
        }
        ok = ok && visit_changes(scan, &walk, slice, PK_SLICE_RISE, &changes, to_highest, err) &&
             visit_changes(scan, &walk, slice, PK_SLICE_SUM, &changes, changes.count, err);
    }
    pk_vec_free(&changes);
    pk_level_walk_close(&walk);
    return ok;
}

/* Hands the tally over and clears it. */
static bool visit_tally(const struct scan *scan, struct pk_heap_view *view, size_t slice, enum pk_slice_part part,
                        struct pk_error *err) {
    for (uint32_t id = 0; pk_tally_next(&view->tally, &id); id++) {
        const struct pk_cell *cell = &view->heap.index.cells.items[id];
        if (!visit(scan, slice, part, (struct pk_sample){view->profile, cell->stack, cell->labels},
                   pk_heap_view_weight(view, id, scan->of_heap->objects), err))
            return false;
    }
    pk_tally_clear(&view->tally);
    return true;
}

static bool scan_live_slice(const struct scan *scan, struct pk_heap_view *view, size_t slice, struct pk_error *err) {
    int64_t from = scan->edges->items[slice], to = scan->edges->items[slice + 1];
    uint64_t start;
    struct pk_swing swing;
    return (slice || pk_heap_view_grow(view, -1, from, err)) &&
           pk_heap_view_swing(view, NULL, from, to, &start, &swing, err) &&
           pk_heap_sum(&view->heap, PK_FLOW_LIVE, start, swing.rise_end, &view->tally, err) &&
           visit_tally(scan, view, slice, PK_SLICE_RISE, err) && pk_heap_view_grow(view, slice ? from : -1, to, err);
}

static bool scan_heap(const struct scan *scan, uint32_t profile, struct pk_error *err) {
    const int64_t *edges = scan->edges->items;
    struct pk_heap_view view;
    bool ok = pk_heap_view_open(scan->run, profile, &view, err);
    for (size_t i = 0; ok && i + 1 < scan->edges->count; i++) {
        ok = scan->of_heap->flow == PK_FLOW_LIVE
                 ? scan_live_slice(scan, &view, i, err)
                 : pk_heap_view_flow(&view, scan->of_heap->flow, edges[i], edges[i + 1], err);
        ok = ok && visit_tally(scan, &view, i, PK_SLICE_SUM, err);
    }
    pk_heap_view_close(&view);
    return ok;
}

/* Each dump brings its own figures and, if they include the earlier ones', takes those of the dump before it away. */
static bool scan_dumps(const struct scan *scan, const struct pk_time_axis *axis, struct pk_error *err) {
    const struct pk_run *run = scan->run;
    const struct pk_measure *measure = &run->measures.items[scan->measure];
    const pk_edges *edges = scan->edges;
    bool is_live = pk_measure_type(pk_run_text(run, measure->name))->form == PK_FORM_LEVEL;
    bool replaces = is_live || pk_series_is_cumulative(run, pk_run_text(run, measure->name));
    bool ok = pk_run_read_measure(scan->run, scan->measure, err);
    for (size_t i = 0; ok && i < measure->weights.count; i++) {
        struct pk_sample sample = run->samples.items[i];
        int64_t time = pk_dump_time(axis, run, sample.profile);
        if (time < edges->items[0] || time >= edges->items[edges->count - 1])
            continue;
        size_t slice = pk_slices_find(edges, time);
        pk_weight weight = measure->weights.items[i];
        for (enum pk_slice_part part = PK_SLICE_SUM; ok && part <= (is_live ? PK_SLICE_RISE : PK_SLICE_SUM); part++)
            ok = visit(scan, slice, part, sample, weight, err) &&
                 (!replaces || slice + 2 == edges->count || visit(scan, slice + 1, part, sample, -weight, err));
    }
    return ok;
}

bool pk_slices_visit(struct pk_run *run, const struct pk_query *query, const char *measure, const pk_edges *edges,
                     struct pk_slice_visitor visitor, struct pk_error *err) {
    struct scan scan = {.run = run, .of_heap = pk_heap_measure_named(measure), .edges = edges, .visitor = visitor};
    if (!pk_run_find_measure(run, measure, &scan.measure) || !pk_measure_has_time(run, scan.measure))
        return pk_fail_timeless(run, measure, err);
    struct pk_time_axis axis = pk_time_axis_of(run);
    bool ok = pk_pipeline_init(&scan.pipeline, run, query, measure, NULL, err) &&
              (!axis.is_series || scan_dumps(&scan, &axis, err));
    for (uint32_t i = 0; ok && !axis.is_series && i < run->profiles.count; i++) {
        struct pk_clock clock;
        if (pk_profile_has(run, i, scan.measure) && pk_clock_read(run, i, &clock))
            ok = pk_measure_type(measure)->moment ? scan_levels(&scan, i, err)
                 : scan.of_heap && clock.has_heap ? scan_heap(&scan, i, err)
                                                  : scan_ticks(&scan, i, err);
    }
    pk_pipeline_fini(&scan.pipeline);
    return ok;
}
