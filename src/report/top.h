/* The rows of a selection's group, costliest first. */
#ifndef PK_REPORT_TOP_H
#define PK_REPORT_TOP_H

#include "report/rollup.h"

struct pk_top {
    const struct pk_selection *selection;
    bool by_cum;
    struct pk_rollup rollup; /* owns the names */
    PK_VEC(struct pk_row) rows;
    size_t shown; /* the first so many rows */
};

/* `limit` 0 shows every row. On failure too, release `out` with pk_top_fini. */
PK_MUST_USE bool pk_top_build(const struct pk_selection *selection, bool by_cum, uint64_t limit, struct pk_top *out,
                              struct pk_error *err);
/* For people: a large negative weight, such as memory that shrank, belongs near the top. */
void pk_top_order_by_size(struct pk_top *top);
/* Makes every weight an integer, and orders the rows anew. Self weights go up or down, the largest fractions up, so
 * that they still add up to the rounded total. */
void pk_top_round(struct pk_top *top);
void pk_top_fini(struct pk_top *top);

#endif
