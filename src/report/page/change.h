/* What the HTML report knows of a comparison: for each measure that both runs have, the diff and its two trees. */
#ifndef PK_REPORT_PAGE_CHANGE_H
#define PK_REPORT_PAGE_CHANGE_H

#include "report/diff/diff.h"
#include "report/diff/tree.h"
#include "report/page/page.h"

/* A node that weighs less than one in so many of the whole, on both sides, is left out. */
enum { PK_CHANGE_TREE_DETAIL = 5000 };

struct pk_change_node {
    uint32_t parent; /* below its own index; node 0 is the whole */
    uint32_t key;    /* an id in the change's `names` */
    pk_weight cum[2];
    enum pk_node_change change;
};

struct pk_change_tree {
    PK_VEC(struct pk_change_node) nodes;
    bool tested; /* as in struct pk_diff_tree */
    bool pruned;
};

struct pk_change {
    struct pk_diff_pair pair;
    struct pk_diff diff;
    struct pk_change_tree trees[2]; /* top-down, then inverted */
    struct pk_strtab names;
};

/* The runs must outlive `out`, which must not move. On failure too, release it with pk_change_fini. */
PK_MUST_USE bool pk_change_build(struct pk_run *base, struct pk_run *run, const struct pk_query *query,
                                 const struct pk_diff_options *options, struct pk_change *out, struct pk_error *err);
/* Adds the new run's weights to `options->scaled`, if they are scaled. */
PK_MUST_USE bool pk_change_keep_scaled(const struct pk_change *change, struct pk_page_options *options,
                                       struct pk_error *err);
void pk_change_fini(struct pk_change *change);

#endif
