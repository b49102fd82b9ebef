/* The stacks of one selection, or of two, merged by name: what trees and flame graphs show. Hidden frames are gone.
 * A group of labels is one more level, at the root or, if listed after the group of frames, at the leaves. */
#ifndef PK_REPORT_STACKS_CALLTREE_H
#define PK_REPORT_STACKS_CALLTREE_H

#include "report/query/group.h"
#include "report/query/select.h"

enum { PK_SIDE_NEW, PK_SIDE_BASE };

struct pk_calltree {
    struct pk_strtab names;
    struct pk_tree tree;                    /* keys are ids in `names`; node 0 is the whole */
    PK_VEC(const struct pk_frame *) frames; /* by key: a frame of that name, NULL for a label */
    PK_VEC(const struct pk_run *) runs;     /* by key: the run that this frame is in */
    PK_VEC(bool) called;                    /* by node: false if all the frames merged in it were inlined */
    size_t cut_depth;                       /* if not 0, the inverted tree has only this many of its levels */
    size_t side_count;
    struct pk_calltree_side {
        const struct pk_selection *selection;
        pk_weight *cum;       /* by node: means, in a run of repeats. Growth can be negative. */
        uint32_t *item_nodes; /* by item: the deepest node that has its weight */
    } sides[2];
};

/* `base` and `rename` may be NULL. The selections must outlive the tree. Its nodes are in no particular order, and
 * each leads to an item. On failure too, release `out` with pk_calltree_fini. */
PK_MUST_USE bool pk_calltree_build(const struct pk_selection *selection, const struct pk_selection *base,
                                   pk_rename_fn *rename, struct pk_calltree *out, struct pk_error *err);
/* Turns the tree round, so that the root's children are the leaves of the stacks and theirs are their callers. That
 * can multiply its size, so nodes that weigh less than `least` on every side are not expanded. Unless `least` is 0,
 * very many very deep stacks are also cut short. */
PK_MUST_USE bool pk_calltree_invert(struct pk_calltree *calltree, pk_weight least, struct pk_error *err);
/* The result of those two, with less work. */
PK_MUST_USE bool pk_calltree_build_inverted(const struct pk_selection *selection, const struct pk_selection *base,
                                            pk_rename_fn *rename, pk_weight least, struct pk_calltree *out,
                                            struct pk_error *err);
void pk_calltree_fini(struct pk_calltree *calltree);

static inline const char *pk_calltree_name(const struct pk_calltree *calltree, uint32_t node) {
    return pk_strtab_get(&calltree->names, calltree->tree.nodes.items[node].key);
}

#endif
