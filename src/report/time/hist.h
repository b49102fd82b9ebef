/* How a measure spreads over block sizes (powers of two) or lifetimes (powers of ten). */
#ifndef PK_REPORT_TIME_HIST_H
#define PK_REPORT_TIME_HIST_H

#include "report/query/select.h"

struct pk_bucket {
    const char *name;  /* "17 B to 32 B", "1 ms to 10 ms" */
    bool has_range;    /* false for "never freed" and for samples without the label, which come last */
    int64_t low, high; /* the least and the greatest value in it, in `range_unit` */
    pk_weight weight;  /* of the selection's measure */
    struct pk_noise noise;
    pk_weight objects, bytes; /* if `has_both` */
};

struct pk_hist {
    struct pk_selection selection;    /* its group is "size" or "lifetime"; it holds the notes */
    const char *range_unit;           /* PK_UNIT_BYTES or PK_UNIT_NS */
    bool has_both;                    /* the measure is one of allocs and bytes, or of live-objects and live */
    PK_VEC(struct pk_bucket) buckets; /* ascending, with the empty ones between the first and the last */
    struct pk_strtab names;
};

/* The group is the query's, else size. The measure is the query's, else `allocs` if the run has it, else its default.
 * The run must outlive `out`. On failure too, release `out` with pk_hist_fini. */
PK_MUST_USE bool pk_hist_build(struct pk_run *run, const struct pk_query *query, struct pk_hist *out,
                               struct pk_error *err);
void pk_hist_fini(struct pk_hist *hist);

#endif
