/* Compares the two sides of a pair, row by row. */
#ifndef PK_REPORT_DIFF_DIFF_H
#define PK_REPORT_DIFF_DIFF_H

#include "report/diff/pair.h"
#include "report/diff/result.h"

/* `pair` must outlive `out`. On failure too, release `out` with pk_diff_fini, which also accepts a zeroed one. */
PK_MUST_USE bool pk_diff_build(const struct pk_diff_pair *pair, struct pk_diff *out, struct pk_error *err);
void pk_diff_fini(struct pk_diff *diff);

/* Gives the rows of whole stacks their whole names, for a caller that needs all of them at once. */
PK_MUST_USE bool pk_diff_spell_rows(struct pk_diff *diff, struct pk_error *err);

/* For qsort: the order of the rows, and that of --sort=cum. */
int pk_diff_row_order(const void *left, const void *right);
int pk_diff_row_order_by_cum(const void *left, const void *right);

#endif
