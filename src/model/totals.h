/* Adding weights up a tree of stacks. */
#ifndef PK_MODEL_TOTALS_H
#define PK_MODEL_TOTALS_H

#include "model/run.h"

/* Which samples make up a run's figure for `measure`, and what their sum is divided by: all those of parts, the mean
 * of repeats, the last profile of a series. */
struct pk_scope {
    bool one_profile;
    uint32_t profile, divisor;
};
struct pk_scope pk_run_scope(const struct pk_run *run, uint32_t measure);

static inline bool pk_scope_has(struct pk_scope scope, struct pk_sample sample) {
    return !scope.one_profile || sample.profile == scope.profile;
}

/* Turns each node's own weight into that of its subtree. */
void pk_sum_subtrees(const struct pk_tree *tree, pk_weight *weights);
/* The same, and then adds each node to `cum[outermost[node]]`. See pk_tree_outermost. */
void pk_sum_cumulative(const struct pk_tree *tree, const uint32_t *outermost, pk_weight *weights, pk_weight *cum);

#endif
