/* One measure in consecutive slices of time, from one pass over the events. */
#ifndef PK_REPORT_TIME_SLICES_H
#define PK_REPORT_TIME_SLICES_H

#include "report/query/select.h"

/* Slice N is the window from `items[N]` up to `items[N + 1]`. */
typedef PK_VEC(int64_t) pk_edges;

/* At most `most` slices of a round width over the query's window; they depend on the run and the window alone, so they
 * suit every measure. For a series of dumps, slice N holds dump N alone. `*time_unit` is as in struct pk_timeline.
 * Fails for a run without time. */
PK_MUST_USE bool pk_slices_edges(const struct pk_run *run, const struct pk_query *query, size_t most, pk_edges *edges,
                                 const char **time_unit, struct pk_error *err);

/* The slice that holds `time`, or the nearest. */
size_t pk_slices_find(const pk_edges *edges, int64_t time);

enum pk_slice_part {
    /* What `top` gives for the slice's window. For a level such as live, that is the growth: the sum of slices 0 to N
     * is what is live at the end of slice N (slice 0 also brings what was live before it). */
    PK_SLICE_SUM,
    /* Only for a level: the growth from the start of the slice to its highest moment (in slice 0, from
     * nothing). The peak of a window is in its first slice with the highest total: add this to the sums of all the
     * slices before that one. In a run of several parts or repeats, each profile has its own highest moment in each
     * slice. */
    PK_SLICE_RISE,
};

struct pk_slice_visitor {
    /* Gets the weights that pass the filters, in no order, often several for one stack and labels. As with a
     * selection's items, divide sums by its `divisor`. */
    bool (*visit)(void *context, size_t slice, enum pk_slice_part part, pk_stack_id stack, pk_labels_id labels,
                  pk_weight weight, struct pk_error *err);
    void *context;
};

/* `measure` is one for which pk_timeline_exists holds, other than peak, leaked and growth. Of the query, the filters
 * count and the times do not. */
PK_MUST_USE bool pk_slices_visit(struct pk_run *run, const struct pk_query *query, const char *measure,
                                 const pk_edges *edges, struct pk_slice_visitor visitor, struct pk_error *err);

#endif
