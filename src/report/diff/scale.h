/* Brings the two sides of a pair to one scale: the same sampling rate, the same total, or the same amount of work. */
#ifndef PK_REPORT_DIFF_SCALE_H
#define PK_REPORT_DIFF_SCALE_H

#include "report/diff/sides.h"

/* Multiplies the weights of a side by `factor`. */
PK_MUST_USE bool pk_diff_scale_side(struct pk_diff_pair *pair, int side, double factor, struct pk_error *err);
/* Does what the pair's options ask for, and adds a note. Of the query it heeds the time window. */
PK_MUST_USE bool pk_diff_scale(struct pk_diff_pair *pair, const struct pk_query *query, struct pk_error *err);

#endif
