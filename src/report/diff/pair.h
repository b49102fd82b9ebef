/* The first step of every comparison. */
#ifndef PK_REPORT_DIFF_PAIR_H
#define PK_REPORT_DIFF_PAIR_H

#include "report/diff/names.h"
#include "report/diff/sides.h"

/* Chooses a measure that both runs have, or fails with the reason. The runs must outlive `out`, and may be the same.
 * On failure too, release `out` with pk_diff_pair_fini, which also accepts a zeroed one. */
PK_MUST_USE bool pk_diff_pair_select(struct pk_run *base, struct pk_run *new, const struct pk_query *query,
                                     const struct pk_diff_options *options, struct pk_diff_pair *out,
                                     struct pk_error *err);
void pk_diff_pair_fini(struct pk_diff_pair *pair);
/* While a pair lives, the base's frames have the new run's files and lines. This leaves them so for good: for a caller
 * whose pairs overlap in time, and that never stores the base. */
void pk_diff_pair_keep_edits(struct pk_diff_pair *pair);

#endif
