/* The call tree of two runs, with names matched across builds, and what each node's change amounts to. */
#ifndef PK_REPORT_DIFF_TREE_H
#define PK_REPORT_DIFF_TREE_H

#include "report/diff/pair.h"
#include "report/stacks/versus.h"

struct pk_diff_tree {
    struct pk_calltree calltree; /* with both sides */
    uint8_t *changes;            /* by node: an enum pk_node_change */
    /* False if the noise is unknown, as in one folded file a side. Then every difference counts as growth or
     * shrinkage, and the pair's notes say that it may be noise. */
    bool tested;
};

/* If `inverted`, the tree is turned round as by pk_calltree_invert with `least`. `pair` must outlive `out`. On failure
 * too, release `out` with pk_diff_tree_fini, which also accepts a zeroed one. */
PK_MUST_USE bool pk_diff_tree_build(const struct pk_diff_pair *pair, bool inverted, pk_weight least,
                                    struct pk_diff_tree *out, struct pk_error *err);
void pk_diff_tree_fini(struct pk_diff_tree *tree);

enum pk_node_change pk_change_within(struct pk_interval interval);

#endif
