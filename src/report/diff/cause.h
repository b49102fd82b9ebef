/* Where a change lies: the function to blame, and the call path through it. */
#ifndef PK_REPORT_DIFF_CAUSE_H
#define PK_REPORT_DIFF_CAUSE_H

#include "report/diff/result.h"

/* Sets `cause`, `path` and what goes with them. The rows are judged, and still by id. `key_rows` gives the row of each
 * key of the pair's `calltree`, or 0. */
PK_MUST_USE bool pk_diff_find_cause(struct pk_diff *diff, const struct pk_calltree *calltree, const uint32_t *key_rows,
                                    struct pk_error *err);

#endif
