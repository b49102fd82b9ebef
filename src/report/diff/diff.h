/* Compares the two sides of a pair, row by row. */
#ifndef PK_REPORT_DIFF_DIFF_H
#define PK_REPORT_DIFF_DIFF_H

#include "report/diff/pair.h"
#include "report/diff/result.h"

/* `pair` must outlive `out`. On failure too, release `out` with pk_diff_fini, which also accepts a zeroed one. */
PK_MUST_USE bool pk_diff_build(const struct pk_diff_pair *pair, struct pk_diff *out, struct pk_error *err);
void pk_diff_fini(struct pk_diff *diff);

/* The order of the rows, for qsort. */
int pk_diff_row_order(const void *left, const void *right);

#endif
