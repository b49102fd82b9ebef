/* Finds self weight that only passed between a caller and its callee, as it does when inlining decisions differ and
 * the profiles do not record inlined frames. */
#ifndef PK_REPORT_DIFF_MOVES_H
#define PK_REPORT_DIFF_MOVES_H

#include "report/stacks/calltree.h"

struct pk_moves {
    double *unexplained; /* by node: the change in its subtree, less what only moved or is set off elsewhere */
    struct pk_move {
        double delta;        /* the change in the name's self weight */
        double moved;        /* the part of it that a caller or a callee gave or took */
        uint32_t partner;    /* the key that it exchanged most with in one place */
        double partner_part; /* how much that was */
    } * keys;                /* by key */
};

/* `calltree` has two sides and is not inverted. On failure too, release `out`, which must start zeroed. */
PK_MUST_USE bool pk_moves_find(const struct pk_calltree *calltree, struct pk_moves *out, struct pk_error *err);
void pk_moves_fini(struct pk_moves *moves);

/* Whether only one of the runs has the node. */
static inline bool pk_node_is_one_sided(const struct pk_calltree *calltree, uint32_t node) {
    return !calltree->sides[0].cum[node] != !calltree->sides[1].cum[node];
}

#endif
