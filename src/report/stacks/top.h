/* The rows of a selection's group, costliest first. */
#ifndef PK_REPORT_STACKS_TOP_H
#define PK_REPORT_STACKS_TOP_H

#include "report/query/rollup.h"

struct pk_top {
    const struct pk_selection *selection;
    bool by_cum;
    struct pk_rollup rollup; /* owns the names */
    PK_VEC(struct pk_row) rows;
    size_t shown; /* the first so many rows; the others are in no order, and may have no name */
};

struct pk_top_options {
    uint64_t limit; /* 0 shows every row */
    bool by_cum;
    /* For programs: every weight is an integer, and self weights go up or down, the largest fractions up, so that they
     * still add up to the rounded total. Otherwise for people: a large negative weight, such as memory that shrank,
     * belongs near the top. */
    bool whole_numbers;
};

/* On failure too, release `out` with pk_top_fini. */
PK_MUST_USE bool pk_top_build(const struct pk_selection *selection, struct pk_top_options options, struct pk_top *out,
                              struct pk_error *err);
void pk_top_fini(struct pk_top *top);

#endif
