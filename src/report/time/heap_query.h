/* Questions of time put to one profile's heap events. */
#ifndef PK_REPORT_TIME_HEAP_QUERY_H
#define PK_REPORT_TIME_HEAP_QUERY_H

#include "model/events/heap.h"
#include "report/query/selection.h"
#include "report/time/window.h"

struct pk_heap_view {
    struct pk_heap heap;
    struct pk_clock clock;
    struct pk_tally tally;
    uint32_t profile;
};

/* On failure too, release `out` with pk_heap_view_close. */
PK_MUST_USE bool pk_heap_view_open(const struct pk_run *run, uint32_t profile, struct pk_heap_view *out,
                                   struct pk_error *err);
void pk_heap_view_close(struct pk_heap_view *view);

/* The position of the heap's state at a time: before that time's events, but after its snapshot. */
PK_MUST_USE bool pk_heap_view_state(struct pk_heap_view *view, int64_t time, uint64_t *position, struct pk_error *err);
/* Adds to the tally the change from one state to another; a negative `from` is the empty heap. From the profile's end
 * on, what is live is what each process held when it exited. */
PK_MUST_USE bool pk_heap_view_grow(struct pk_heap_view *view, int64_t from, int64_t to, struct pk_error *err);
/* Adds to the tally one flow's events in a window. */
PK_MUST_USE bool pk_heap_view_flow(struct pk_heap_view *view, enum pk_flow flow, int64_t from, int64_t to,
                                   struct pk_error *err);
/* The swing in a window, from the state at `from`, whose position is `*start`. `highest_time` is always set. */
PK_MUST_USE bool pk_heap_view_swing(struct pk_heap_view *view, const struct pk_level *level, int64_t from, int64_t to,
                                    uint64_t *start, struct pk_swing *swing, struct pk_error *err);

/* The weight alone of one cell in the tally: quicker than pk_heap_charge. */
static inline pk_weight pk_heap_view_weight(const struct pk_heap_view *view, uint32_t cell, bool objects) {
    const struct pk_heap_index *index = &view->heap.index;
    const struct pk_tally *tally = &view->tally;
    pk_weight unit = objects ? index->units.items[index->cells.items[cell].unit].objects : index->bytes.items[cell];
    return unit * tally->counts.items[cell] +
           (cell < tally->charges.count ? pk_charge_weight(&tally->charges.items[cell], objects) : 0);
}

enum pk_heap_question {
    PK_ASK_SUM,    /* a flow in the window, or what is live at its end */
    PK_ASK_PEAK,   /* the same, up to the window's peak */
    PK_ASK_GROWTH, /* of what is live */
};

/* Appends items for one profile. */
PK_MUST_USE bool pk_heap_items(const struct pk_run *run, uint32_t profile, const struct pk_heap_measure *measure,
                               enum pk_heap_question question, const struct pk_window *window, struct pk_selection *out,
                               struct pk_error *err);
/* When the profile's heap was largest within the window. */
PK_MUST_USE bool pk_heap_peak_time(const struct pk_run *run, uint32_t profile, const struct pk_window *window,
                                   int64_t *time, struct pk_error *err);

#endif
