/* What a profile that holds calls, and no stacks, says itself. Its samples have exact self weights on stacks that were
 * estimated, so these figures are kept beside them, in chunks. */
#ifndef PK_MODEL_CALLS_H
#define PK_MODEL_CALLS_H

#include "model/totals.h"

/* The kind of a profile's note that some of its cumulative weights are only upper bounds. */
#define PK_CALLS_CYCLES_NOTE "calls.cycles"

/* The weight of the calls from one function to another or, without a caller, a function's cumulative weight. Recursion
 * counts once. A frame stands for every frame with its function's name. */
struct pk_call_figure {
    pk_frame_id caller, callee;
    pk_weight weight;
};

struct pk_call_figures {
    PK_VEC(struct pk_call_figure) list; /* of all the profiles in the scope, neither merged nor divided */
    bool has_estimates;                 /* some of those profiles hold calls */
    bool is_whole;                      /* all do */
    bool has_cums;                      /* and give cumulative weights */
};

/* Adds to the newest profile, once for a measure. */
PK_MUST_USE bool pk_calls_write(struct pk_run *run, uint32_t measure, const struct pk_call_figure *figures,
                                size_t count, struct pk_error *err);
/* On failure too, free `out->list`. */
PK_MUST_USE bool pk_calls_read(const struct pk_run *run, uint32_t measure, struct pk_scope scope,
                               struct pk_call_figures *out, struct pk_error *err);

#endif
