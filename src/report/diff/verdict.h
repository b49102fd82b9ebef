/* From intervals to verdicts, and to the outcome of the gate. */
#ifndef PK_REPORT_DIFF_VERDICT_H
#define PK_REPORT_DIFF_VERDICT_H

#include "report/diff/result.h"

/* Sets `limit` from the pair's options. */
PK_MUST_USE bool pk_diff_read_limit(struct pk_diff *diff, struct pk_error *err);
/* Sets every interval, verdict and gate. `tallies` has one for each row, and the rows are still by id. */
PK_MUST_USE bool pk_diff_judge(struct pk_diff *diff, const struct pk_diff_tally *tallies, struct pk_error *err);

/* After that: judges the cumulative weights, by their own `tallies`. If that is NULL they are unknown. */
void pk_diff_judge_cums(struct pk_diff *diff, const struct pk_diff_tally *tallies);

#endif
