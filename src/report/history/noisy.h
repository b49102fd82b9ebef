/* The history of figures that vary from run to run. */
#ifndef PK_REPORT_HISTORY_NOISY_H
#define PK_REPORT_HISTORY_NOISY_H

#include "report/history/pool.h"

/* Sets the levels, the outliers, the changes, the spread and what is pending. */
PK_MUST_USE bool pk_noisy_find_changes(struct pk_pool *pool, struct pk_error *err);
/* Sets the trend's `last`, without its causes, and the points to compare it with. There are at least two. */
PK_MUST_USE bool pk_noisy_judge_last(struct pk_trend *trend, struct pk_span *stretch, struct pk_error *err);

#endif
