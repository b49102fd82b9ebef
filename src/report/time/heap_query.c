#include "report/time/heap_query.h"

#include <math.h>

static const struct pk_note_kind sampled_peak = {
    "heap.sampled-peak", PK_NOTE_HINT,
    .wording = "The highest point of a sampled estimate tends to lie above the true peak. The margin allows for "
               "that; --heap=exact records the true one."};
static const struct pk_note_kind by_snapshot = {
    "heap.by-snapshot", PK_NOTE_HINT, .wording = "A time stands for the last snapshot with stacks up to then."};

bool pk_heap_view_open(const struct pk_run *run, uint32_t profile, struct pk_heap_view *out, struct pk_error *err) {
    *out = (struct pk_heap_view){.profile = profile};
    if (!pk_clock_read(run, profile, &out->clock) || !out->clock.has_heap)
        return pk_fail(err, PK_E_USAGE, "'%s' has no heap events, so it has no peak", pk_run_text(run, run->name));
    return pk_heap_open(run, profile, &out->heap, err) &&
           pk_tally_reserve(&out->tally, out->heap.index.cells.count, err);
}

void pk_heap_view_close(struct pk_heap_view *view) {
    pk_heap_close(&view->heap);
    pk_tally_fini(&view->tally);
}

bool pk_heap_view_state(struct pk_heap_view *view, int64_t time, uint64_t *position, struct pk_error *err) {
    return pk_heap_find(&view->heap, time + view->clock.has_snapshots, position, err);
}

bool pk_heap_view_grow(struct pk_heap_view *view, int64_t from, int64_t to, struct pk_error *err) {
    uint64_t start, end;
    bool reaches_end = from < view->clock.end && to >= view->clock.end;
    return pk_heap_view_state(view, from, &start, err) && pk_heap_view_state(view, to, &end, err) &&
           pk_heap_sum(&view->heap, PK_FLOW_LIVE, start, end, &view->tally, err) &&
           (!reaches_end || pk_heap_sum(&view->heap, PK_FLOW_EXITED, 0, view->heap.end, &view->tally, err));
}

bool pk_heap_view_flow(struct pk_heap_view *view, enum pk_flow flow, int64_t from, int64_t to, struct pk_error *err) {
    uint64_t start, end;
    return pk_heap_find(&view->heap, from, &start, err) && pk_heap_find(&view->heap, to, &end, err) &&
           pk_heap_sum(&view->heap, flow, start, end, &view->tally, err);
}

bool pk_heap_view_swing(struct pk_heap_view *view, const struct pk_level *level, int64_t from, int64_t to,
                        uint64_t *start, struct pk_swing *swing, struct pk_error *err) {
    uint64_t end;
    if (!pk_heap_view_state(view, from, start, err) || !pk_heap_find(&view->heap, to, &end, err) ||
        !pk_heap_swing(&view->heap, level, *start, end, swing, err))
        return false;
    if (!swing->highest)
        swing->highest_time = from;
    return true;
}

static bool add_item(const struct pk_heap_view *view, uint32_t id, pk_weight weight, struct pk_noise noise,
                     struct pk_selection *out, struct pk_error *err) {
    const struct pk_cell *cell = &view->heap.index.cells.items[id];
    struct pk_item item = {weight, noise, {view->profile, cell->stack, cell->labels}};
    return (!weight && !noise.observations) || pk_vec_push(&out->items, item, err);
}

static bool add_tally(const struct pk_heap_view *view, bool objects, struct pk_selection *out, struct pk_error *err) {
    for (uint32_t cell = 0; pk_tally_next(&view->tally, &cell); cell++) {
        struct pk_charge charge = pk_heap_charge(&view->heap, &view->tally, cell);
        if (!add_item(view, cell, pk_charge_weight(&charge, objects), pk_charge_noise(&charge, objects), out, err))
            return false;
    }
    return true;
}

/* Blocks that are live at both ends cancel out, and bring no noise. Those that differ were either born in the window
 * and are live at its end, which neither `born` nor `after` can exceed, or died in it. */
static double differing(double before, double after, double born) {
    double newcomers = fmin(born, after);
    return fmax(0, 2 * newcomers - (after - before));
}

static bool add_sampled_growth(struct pk_heap_view *view, const struct pk_window *window, struct pk_selection *out,
                               struct pk_error *err) {
    bool ok = pk_heap_view_grow(view, -1, window->from, err);
    struct pk_tally before = view->tally;
    view->tally = (struct pk_tally){0};
    ok = ok && pk_heap_view_flow(view, PK_FLOW_ALLOCATED, window->from, window->to, err);
    struct pk_tally born = view->tally;
    view->tally = (struct pk_tally){0};
    ok = ok && pk_heap_view_grow(view, -1, window->to, err);
    for (uint32_t cell = 0; ok && cell < view->heap.index.cells.count; cell++) {
        struct pk_charge was = pk_heap_charge(&view->heap, &before, cell),
                         is = pk_heap_charge(&view->heap, &view->tally, cell),
                         added = pk_heap_charge(&view->heap, &born, cell);
        double observations = differing((double)was.observations, (double)is.observations, (double)added.observations);
        struct pk_noise noise = {(uint64_t)fmin(observations, 0x1p63),
                                 differing(was.bytes_variance, is.bytes_variance, added.bytes_variance)};
        ok = add_item(view, cell, is.bytes - was.bytes, noise.observations ? noise : PK_NO_NOISE, out, err);
    }
    pk_tally_fini(&before);
    pk_tally_fini(&born);
    return ok;
}

static double tally_variance(const struct pk_heap_view *view) {
    double variance = 0;
    for (uint32_t cell = 0; pk_tally_next(&view->tally, &cell); cell++)
        variance += pk_heap_charge(&view->heap, &view->tally, cell).bytes_variance;
    return variance;
}

/* How many standard deviations the highest point of a noisy estimate stays within, 95 times in 100, when the sampled
 * blocks are replaced `turnover` times. The estimate is then close to an Ornstein-Uhlenbeck process, which passes z
 * with a chance of about turnover * z * density(z). */
static double peak_deviations(double turnover) {
    double low = 1.96, high = 10;
    for (int i = 0; i < 30; i++) {
        double z = (low + high) / 2, density = exp(-z * z / 2) / sqrt(2 * M_PI);
        *(turnover * z * density + erfc(z / M_SQRT2) > 0.05 ? &low : &high) = z;
    }
    return low;
}

/* Widens the margins of the items from `first` on, which hold the tally, and uses the tally up. */
static bool widen_peak_margin(struct pk_heap_view *view, const struct pk_window *window, size_t first,
                              struct pk_selection *out, struct pk_error *err) {
    double at_peak = tally_variance(view);
    if (!(at_peak > 0))
        return true;
    pk_tally_clear(&view->tally);
    if (!pk_heap_view_grow(view, -1, window->from, err) ||
        !pk_heap_view_flow(view, PK_FLOW_ALLOCATED, window->from, window->to, err))
        return false;
    double turnover = fmax(0, tally_variance(view) / at_peak - 1), factor = peak_deviations(turnover) / 1.96;
    for (size_t i = first; i < out->items.count; i++)
        out->items.items[i].noise.variance *= factor * factor;
    return turnover < 1 || pk_notes_put(&out->notes, &sampled_peak, NULL, err);
}

static bool swing_in_window(struct pk_heap_view *view, const struct pk_window *window, uint64_t *start,
                            struct pk_swing *swing, struct pk_error *err) {
    /* The state at --at includes that time's snapshot. */
    int64_t to = window->to + (window->has_at && view->clock.has_snapshots);
    return pk_heap_view_swing(view, NULL, window->from, to, start, swing, err);
}

static bool add_up_to_peak(struct pk_heap_view *view, const struct pk_heap_measure *measure,
                           const struct pk_window *window, struct pk_selection *out, struct pk_error *err) {
    uint64_t start;
    struct pk_swing swing;
    size_t first = out->items.count;
    bool is_live = measure->flow == PK_FLOW_LIVE;
    return (!is_live || pk_heap_view_grow(view, -1, window->from, err)) &&
           swing_in_window(view, window, &start, &swing, err) &&
           pk_heap_sum(&view->heap, measure->flow, start, swing.rise_end, &view->tally, err) &&
           add_tally(view, measure->objects, out, err) &&
           (!is_live || out->accuracy == PK_EXACT || widen_peak_margin(view, window, first, out, err));
}

static bool answer(struct pk_heap_view *view, const struct pk_heap_measure *measure, enum pk_heap_question question,
                   const struct pk_window *window, struct pk_selection *out, struct pk_error *err) {
    if (question == PK_ASK_PEAK)
        return add_up_to_peak(view, measure, window, out, err);
    if (question == PK_ASK_GROWTH && out->accuracy != PK_EXACT)
        return add_sampled_growth(view, window, out, err);
    bool ok = measure->flow == PK_FLOW_LIVE
                  ? pk_heap_view_grow(view, question == PK_ASK_GROWTH ? window->from : -1, window->to, err)
                  : pk_heap_view_flow(view, measure->flow, window->from, window->to, err);
    return ok && add_tally(view, measure->objects, out, err);
}

bool pk_heap_items(const struct pk_run *run, uint32_t profile, const struct pk_heap_measure *measure,
                   enum pk_heap_question question, const struct pk_window *window, struct pk_selection *out,
                   struct pk_error *err) {
    struct pk_heap_view view;
    bool ok = pk_heap_view_open(run, profile, &view, err) && answer(&view, measure, question, window, out, err);
    bool is_between_snapshots = view.clock.has_snapshots && question != PK_ASK_PEAK && window->has_to;
    pk_heap_view_close(&view);
    return ok && (!is_between_snapshots || pk_notes_put(&out->notes, &by_snapshot, NULL, err));
}

bool pk_heap_peak_time(const struct pk_run *run, uint32_t profile, const struct pk_window *window, int64_t *time,
                       struct pk_error *err) {
    struct pk_heap_view view;
    struct pk_swing swing = {0};
    uint64_t start;
    bool ok = pk_heap_view_open(run, profile, &view, err) && swing_in_window(&view, window, &start, &swing, err);
    *time = swing.highest_time;
    pk_heap_view_close(&view);
    return ok;
}
