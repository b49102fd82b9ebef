/* Questions of time put to a series of dumps. */
#ifndef PK_REPORT_TIME_SERIES_H
#define PK_REPORT_TIME_SERIES_H

#include "report/query/selection.h"
#include "report/time/window.h"

/* The last dump that has `measure` and is not after `time`; the first that has it, if all are. */
uint32_t pk_series_dump_at(const struct pk_run *run, const struct pk_time_axis *axis, uint32_t measure, int64_t time);
/* The first dump in the window with the highest total of `peak`, if the dumps have that, or else of `live`. */
PK_MUST_USE bool pk_series_peak(struct pk_run *run, const struct pk_window *window, uint32_t *dump,
                                struct pk_error *err);
/* Appends the items of one dump, negated if `sign` is -1. The measure must have been read. */
PK_MUST_USE bool pk_series_items(const struct pk_run *run, uint32_t measure, uint32_t dump, int sign,
                                 struct pk_selection *out, struct pk_error *err);
/* Whether each dump's figure includes all that went before it, as the allocations in a heap dump do. */
bool pk_series_is_cumulative(const struct pk_run *run, const char *measure);

#endif
