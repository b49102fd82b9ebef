/* A call tree as the browser walks it: each node's children, the heaviest first, and which nodes are open. */
#ifndef PK_TUI_TREE_H
#define PK_TUI_TREE_H

#include "report/stacks/calltree.h"

struct pk_tui_tree {
    struct pk_calltree calltree;
    uint32_t *starts;   /* by node, and one more: where its children begin in `children` */
    uint32_t *children; /* a node's are sorted when they are first asked for */
    struct {
        bool sorted, open;
    } * states;
};

struct pk_tui_children {
    const uint32_t *nodes;
    size_t count;
};

/* For a zeroed tree whose `calltree` has been built. The heaviest paths start open. */
PK_MUST_USE bool pk_tui_tree_index(struct pk_tui_tree *tree, struct pk_error *err);
/* Leaves it zeroed. */
void pk_tui_tree_fini(struct pk_tui_tree *tree);
struct pk_tui_children pk_tui_tree_children(struct pk_tui_tree *tree, uint32_t node);
/* What orders nodes and sizes boxes: the size of the cumulative weight, on the side where it is greater. */
pk_weight pk_tui_tree_size(const struct pk_tui_tree *tree, uint32_t node);
/* Moves `*from` to the next lighter node whose name has `text`, or the next heavier one. At the end it starts over. 0
 * if there is none. */
PK_MUST_USE bool pk_tui_tree_find(struct pk_tui_tree *tree, const char *text, bool backwards, uint32_t *from,
                                  struct pk_error *err);

/* The heaviest node of that name, or 0. */
uint32_t pk_tui_tree_heaviest(const struct pk_tui_tree *tree, const char *name);
/* The node that has the same path as `node` has in `other`, or else its nearest ancestor. */
uint32_t pk_tui_tree_same(struct pk_tui_tree *tree, const struct pk_tui_tree *other, uint32_t node);

/* As in `less -i`, capitals make a search heed case. The text is no expression, so every name finds itself. */
bool pk_tui_matches(const char *name, const char *text);

static inline uint32_t pk_tui_tree_parent(const struct pk_tui_tree *tree, uint32_t node) {
    return tree->calltree.tree.nodes.items[node].parent;
}

#endif
