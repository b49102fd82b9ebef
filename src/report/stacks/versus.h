/* What `tree`, `callers` and `list` need to show one selection, or one against a base. */
#ifndef PK_REPORT_STACKS_VERSUS_H
#define PK_REPORT_STACKS_VERSUS_H

#include "report/stacks/calltree.h"

/* Of a cumulative weight. */
enum pk_node_change {
    PK_NODE_NOISE, /* none, or none that stands out from the noise */
    PK_NODE_MOVED, /* the same work under another path, as after inlining */
    PK_NODE_GREW,
    PK_NODE_SHRANK,
};

/* Beside a row's own figures. All zero without a base. */
struct pk_base_figures {
    pk_weight self, cum;
    enum pk_node_change change;
};

/* An item of one side counts in a row. */
struct pk_row_item {
    uint32_t row, side, item;
};

typedef PK_VEC(struct pk_row_item) pk_row_items;

struct pk_sides {
    const struct pk_selection *selections; /* by PK_SIDE_NEW and PK_SIDE_BASE */
    uint32_t count;
    pk_rename_fn *rename;    /* may be NULL */
    pk_row_items *row_items; /* to be added to, or NULL */
};

static inline struct pk_sides pk_one_side(const struct pk_selection *selection) {
    return (struct pk_sides){.selections = selection, .count = 1};
}

/* A pk_rename_fn for profiles such as py-spy's, in which each line is a function: "f (a.py:12)" becomes "f (a.py)". */
void pk_rename_without_line(enum pk_frame_group what, const char *name, struct pk_out *out);

/* Gives each side a grouping, with keys in `names`, and finds the key that `typed` means as pk_find_name does, among
 * the frames that any item has. On failure too, release the groupings, which must start zeroed. */
PK_MUST_USE bool pk_sides_find_frame(struct pk_sides sides, const char *group, const char *typed,
                                     struct pk_grouping *groupings, struct pk_strtab *names, uint32_t *key,
                                     struct pk_error *err);

#endif
