/* The rows of the runs on both sides of a change, from which its causes are found. */
#ifndef PK_REPORT_HISTORY_POOL_H
#define PK_REPORT_HISTORY_POOL_H

#include "report/history/result.h"
#include "report/history/segments.h"

struct pk_pool_row {
    uint32_t name; /* an id of the trend's names */
    double self, cum;
};

struct pk_pool_run {
    PK_VEC(struct pk_pool_row) rows;
    bool is_read;
};

/* Set `trend` and zero the rest. A run is read when it is first needed. */
struct pk_pool {
    struct pk_trend *trend;
    PK_VEC(struct pk_pool_run) runs; /* by point */
};

/* The points from `first` up to `end`. */
struct pk_span {
    size_t first, end;
};

/* Sets the change's rows, `under` and `is_uniform` from the means of two spans, times `scale`. */
PK_MUST_USE bool pk_pool_explain(struct pk_pool *pool, const struct pk_span sides[2], double scale,
                                 struct pk_change *change, struct pk_error *err);
/* Replaces `*place` if the change's cause, by its weight or by its share, shows the step more clearly than the total
 * does. The spans are neighbours, and have been explained. */
PK_MUST_USE bool pk_pool_place(struct pk_pool *pool, const struct pk_span sides[2], const struct pk_change *change,
                               struct pk_place *place, struct pk_error *err);
/* Releases the runs before this point. */
void pk_pool_forget(struct pk_pool *pool, size_t end);
void pk_pool_fini(struct pk_pool *pool);

#endif
