/* Putting many whole paths into a tree, when they come in no order. */
#ifndef PK_BASE_CONTAINERS_TREE_PATHS_H
#define PK_BASE_CONTAINERS_TREE_PATHS_H

#include "base/containers/tree.h"

/* A path from the root, whose keys are listed from its end. */
struct pk_path {
    const uint32_t *keys;
    uint32_t left; /* keys still to follow */
    uint32_t node; /* where they have led so far: start at 0 */
};

/* Set `tree`, and zero the rest. The tree's nodes must keep their ids while the inserter is in use. */
struct pk_path_inserter {
    struct pk_tree *tree;
    struct pk_shortcut *shortcuts;
};

/* Follows the paths to their ends, and adds the nodes that are new. */
PK_MUST_USE bool pk_insert_paths(struct pk_path_inserter *inserter, struct pk_path *paths, size_t count,
                                 struct pk_error *err);
void pk_path_inserter_fini(struct pk_path_inserter *inserter);

#endif
