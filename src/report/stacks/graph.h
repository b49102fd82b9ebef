/* The call graph of a call tree: one node for each name that matters, and an edge for each call between two of them. */
#ifndef PK_REPORT_STACKS_GRAPH_H
#define PK_REPORT_STACKS_GRAPH_H

#include "report/stacks/calltree.h"

/* Weights are by side of the call tree, and count a stack once however deep it recurses. */
struct pk_graph_node {
    uint32_t key; /* of the call tree */
    pk_weight self[2], cum[2];
    bool inlined; /* wherever it appears */
};

struct pk_graph_edge {
    uint32_t caller, callee; /* indices of `nodes`, and never the same */
    pk_weight weight[2];
    bool estimated; /* from stacks that were estimated */
    bool indirect;  /* most of it passes through functions that were left out */
};

struct pk_graph {
    const struct pk_calltree *calltree;
    PK_VEC(struct pk_graph_node) nodes; /* the most telling first */
    PK_VEC(struct pk_graph_edge) edges; /* the heaviest first */
    size_t name_count;                  /* before trimming */
};

/* Whether a key of the call tree is the program's own code, and not a library's or a runtime's. */
typedef bool pk_is_own_fn(const struct pk_calltree *calltree, uint32_t key);

struct pk_graph_options {
    uint64_t limit;       /* of nodes; 0 for all */
    double least_share;   /* of the total, or of the sum of all changes, below which a node is left out */
    pk_rename_fn *rename; /* what the call tree was built with */
    pk_is_own_fn *is_own;
};

/* `calltree` must outlive `out`. On failure too, release `out` with pk_graph_fini, which also accepts a zeroed one. */
PK_MUST_USE bool pk_graph_build(const struct pk_calltree *calltree, struct pk_graph_options options,
                                struct pk_graph *out, struct pk_error *err);
void pk_graph_fini(struct pk_graph *graph);

/* What the graph is about: a weight or, if there is a base, its change. */
static inline pk_weight pk_graph_amount(const pk_weight sides[2]) {
    return sides[PK_SIDE_NEW] - sides[PK_SIDE_BASE];
}

#endif
