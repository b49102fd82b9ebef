/* A picture of a change must not contradict the verdict above it. A tree's nodes are tested all together, which asks
 * more of each than the verdict asks of the total or of a row. */
#ifndef PK_REPORT_DIFF_AGREE_H
#define PK_REPORT_DIFF_AGREE_H

#include "report/diff/result.h"
#include "report/diff/tree.h"

struct pk_flagged_row {
    double self, cum;
};

/* The changes that a diff flags, each 0 if it does not. It outlives the diff. */
struct pk_flagged {
    double total;
    struct pk_strtab names;
    PK_VEC(struct pk_flagged_row) rows; /* by the id of the name, less one */
};

/* On failure too, release `out`, which must start zeroed. */
PK_MUST_USE bool pk_flagged_find(const struct pk_diff *diff, struct pk_flagged *out, struct pk_error *err);
void pk_flagged_fini(struct pk_flagged *flagged);

/* Marks the nodes that have most of a flagged change, and the chain of calls beneath each that has most of it too. */
PK_MUST_USE bool pk_diff_tree_agree(struct pk_diff_tree *tree, bool inverted, const struct pk_flagged *flagged,
                                    struct pk_error *err);

#endif
