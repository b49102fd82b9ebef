/* The history of figures that the same work gives every time. Any difference is real, so it needs no statistics. */
#ifndef PK_REPORT_HISTORY_EXACT_H
#define PK_REPORT_HISTORY_EXACT_H

#include "report/history/pool.h"

/* Whether totals go up and down too often to be the same for the same work. */
bool pk_exact_wavers(const struct pk_points *points);
/* Sets the levels, the outliers and the changes. */
PK_MUST_USE bool pk_exact_find_changes(struct pk_pool *pool, struct pk_error *err);
/* Sets the trend's `last`, without its causes, and the points to compare it with. There are at least two. */
void pk_exact_judge_last(struct pk_trend *trend, struct pk_span *stretch);

#endif
