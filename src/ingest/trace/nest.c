#include "ingest/trace/nest.h"

#include "base/containers/map.h"
#include "ingest/kit/spans.h"

enum {
    MOST_CROSSED = 64,  /* open events that an end may pass over to find its name */
    ROUNDING_NS = 1000, /* writers round starts and durations separately */
};

static int compare_edges(const void *left, const void *right) {
    const struct pk_trace_event *a = left, *b = right;
    return a->start_ns != b->start_ns ? PK_ORDER(a->start_ns, b->start_ns) : PK_ORDER(a->order, b->order);
}

static int compare_spans(const void *left, const void *right) {
    const struct pk_trace_event *a = left, *b = right;
    return a->start_ns == b->start_ns && a->end_ns != b->end_ns ? PK_ORDER(b->end_ns, a->end_ns) : compare_edges(a, b);
}

static void sort(struct pk_trace_event *events, size_t count, int (*compare)(const void *, const void *)) {
    size_t sorted = 1;
    while (sorted < count && compare(&events[sorted - 1], &events[sorted]) <= 0)
        sorted++;
    if (sorted < count)
        qsort(events, count, sizeof *events, compare);
}

/* How many of the `depth` open events lie up to the one that `end` closes; 0 if it closes none. */
static size_t find_opening(const struct pk_trace_event *open, size_t depth, struct pk_trace_event end) {
    for (size_t at = depth; at && depth - at < MOST_CROSSED; at--)
        if (!end.frame || open[at - 1].frame == end.frame)
            return at;
    return 0;
}

static bool pair_edges(struct pk_trace_nest *nest, struct pk_trace_thread *thread, struct pk_error *err) {
    struct pk_trace_event *edges = thread->edges.items; /* those that are open collect at its start */
    size_t depth = 0, count = thread->edges.count;
    sort(edges, count, compare_edges);
    for (size_t i = 0; i < count; i++) {
        struct pk_trace_event edge = edges[i];
        size_t at = edge.end_ns == PK_TRACE_OPEN ? 0 : find_opening(edges, depth, edge);
        if (edge.end_ns == PK_TRACE_OPEN) {
            edges[depth++] = edge;
        } else if (at) {
            edges[at - 1].end_ns = edge.start_ns;
            if (!pk_vec_push(&thread->spans, edges[at - 1], err))
                return false;
            memmove(&edges[at - 1], &edges[at], (depth-- - at) * sizeof *edges);
        } else if (i + 1 < count && edges[i + 1].end_ns == PK_TRACE_OPEN && edges[i + 1].start_ns == edge.start_ns &&
                   edges[i + 1].frame == edge.frame) {
            i++; /* an empty span, written backwards */
        } else {
            nest->unopened++;
        }
    }
    nest->unclosed += (int64_t)depth;
    for (size_t i = 0; i < depth; i++) {
        edges[i].end_ns = nest->last_ns;
        if (!pk_vec_push(&thread->spans, edges[i], err))
            return false;
    }
    return true;
}

bool pk_trace_pair(struct pk_trace_nest *nest, struct pk_trace_thread *thread, struct pk_error *err) {
    for (size_t i = 0; i < thread->spans.count; i++) {
        int64_t *end_ns = &thread->spans.items[i].end_ns;
        nest->unclosed += *end_ns == PK_TRACE_UNENDED;
        *end_ns = *end_ns == PK_TRACE_UNENDED ? nest->last_ns : *end_ns;
    }
    if (!pair_edges(nest, thread, err))
        return false;
    pk_vec_free(&thread->edges);
    sort(thread->spans.items, thread->spans.count, compare_spans);
    int64_t until_ns = INT64_MIN;
    for (size_t i = 0; i < thread->spans.count; i++) {
        const struct pk_trace_event *span = &thread->spans.items[i];
        if (span->start_ns >= until_ns) {
            nest->covered += pk_weight_of(span->end_ns) - pk_weight_of(span->start_ns);
            until_ns = span->end_ns;
        }
    }
    return true;
}

struct level {
    int64_t end_ns;
    pk_stack_id stack;
    pk_labels_id labels;
};

struct sweep {
    struct pk_trace_nest *nest;
    PK_VEC(struct level) levels;
    struct pk_map labels; /* by detail */
    int64_t now_ns;
};

/* Gives the time up to `time_ns` to the innermost spans, and closes those that end by then. */
static bool advance(struct sweep *sweep, int64_t time_ns, struct pk_error *err) {
    const struct pk_trace_nest *nest = sweep->nest;
    for (; sweep->levels.count; sweep->levels.count--) {
        struct level level = sweep->levels.items[sweep->levels.count - 1];
        int64_t until_ns = level.end_ns < time_ns ? level.end_ns : time_ns;
        struct pk_span span = {pk_weight_of(until_ns - sweep->now_ns), sweep->now_ns - nest->origin_ns, level.stack,
                               level.labels, nest->measure};
        if (span.weight && !pk_span_add(nest->events, span, nest->slice_ns, err))
            return false;
        sweep->now_ns = until_ns;
        if (level.end_ns > time_ns)
            break;
    }
    sweep->now_ns = time_ns;
    return true;
}

static bool enter(struct sweep *sweep, pk_labels_id labels, const struct pk_trace_event *span, struct pk_error *err) {
    struct pk_run *run = sweep->nest->run;
    struct level level = sweep->levels.count ? sweep->levels.items[sweep->levels.count - 1]
                                             : (struct level){.end_ns = span->end_ns, .labels = labels};
    if (sweep->levels.count == PK_MAX_DEPTH)
        return pk_fail(err, PK_E_LIMIT, "events are nested deeper than %d, which is the limit", PK_MAX_DEPTH);
    sweep->nest->clipped += span->end_ns - ROUNDING_NS > level.end_ns;
    level.end_ns = span->end_ns < level.end_ns ? span->end_ns : level.end_ns;
    if (span->detail && !(level.labels = pk_map_get(&sweep->labels, span->detail))) {
        level.labels = labels;
        if (!pk_run_set_label(run, &level.labels, "detail", pk_strtab_text(&run->strings, span->detail), err) ||
            !pk_map_set(&sweep->labels, span->detail, level.labels, err))
            return false;
    }
    return pk_run_push(run, &level.stack, span->frame, err) && pk_vec_push(&sweep->levels, level, err);
}

bool pk_trace_weigh(struct pk_trace_nest *nest, const struct pk_trace_thread *thread, struct pk_error *err) {
    struct sweep sweep = {.nest = nest};
    bool ok = true;
    for (size_t i = 0; ok && i < thread->spans.count; i++) {
        const struct pk_trace_event *span = &thread->spans.items[i];
        ok = span->end_ns == span->start_ns ||
             (advance(&sweep, span->start_ns, err) && enter(&sweep, thread->labels, span, err));
    }
    ok = ok && advance(&sweep, INT64_MAX, err);
    pk_vec_free(&sweep.levels);
    pk_map_fini(&sweep.labels);
    return ok;
}
