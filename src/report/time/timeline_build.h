/* Makes a timeline. */
#ifndef PK_REPORT_TIME_TIMELINE_BUILD_H
#define PK_REPORT_TIME_TIMELINE_BUILD_H

#include "report/time/timeline.h"

struct pk_timeline_options {
    size_t top;    /* bands beside "other"; 0 gives the total as the one band "other" */
    size_t points; /* at most; 0 for the default of 500. Slices have a round width, so there are often fewer. */
};

/* The measure is the query's, else `live` if the run has it, else its default; peak, leaked and growth mean live. The
 * window is --from and --to. Repeats give their mean. A run without time is an error that says how to record one.
 * The run must outlive `out`. On failure too, release `out` with pk_timeline_fini. */
PK_MUST_USE bool pk_timeline_build(struct pk_run *run, const struct pk_query *query, struct pk_timeline_options options,
                                   struct pk_timeline *out, struct pk_error *err);
void pk_timeline_fini(struct pk_timeline *timeline);

/* `wanted`, or fewer for a long heap, whose events would all be replayed for slices finer than its checkpoints. */
size_t pk_timeline_quick_points(const struct pk_run *run, size_t wanted);

/* Whether pk_timeline_build can answer for this measure, or for its default if that is NULL. */
bool pk_timeline_exists(const struct pk_run *run, const char *measure);

#endif
