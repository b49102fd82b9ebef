/* A profile's counters and marks, thinned out to what a chart can show. */
#ifndef PK_REPORT_TIME_READINGS_H
#define PK_REPORT_TIME_READINGS_H

#include "report/time/slices.h"
#include "report/time/timeline.h"

/* Fills the timeline's `counters` and `marks` from the first profile that has any, and adds notes. */
PK_MUST_USE bool pk_readings_collect(struct pk_timeline *timeline, const pk_edges *edges, struct pk_error *err);

#endif
