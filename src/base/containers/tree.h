/* A tree of interned paths: a node is a parent and a key. Node 0 is the root, and a parent's id is below its
 * children's, so a pass up the ids meets parents first and a pass down meets children first. Not thread-safe. */
#ifndef PK_BASE_CONTAINERS_TREE_H
#define PK_BASE_CONTAINERS_TREE_H

#include "base/containers/index.h"
#include "base/containers/vec.h"
#include "base/limits.h"

struct pk_node {
    uint32_t parent, key;
};

struct pk_tree {
    PK_VEC(struct pk_node) nodes;
    /* Most nodes directly follow their parent and are found there. Only the others are hashed. */
    struct pk_index branches;
    uint32_t indexed; /* nodes below this id have been seen by `branches` */
};

PK_MUST_USE bool pk_tree_init(struct pk_tree *tree, struct pk_error *err);
/* Also accepts a zeroed tree. */
void pk_tree_fini(struct pk_tree *tree);
/* Releases the hash index, which the next pk_tree_child rebuilds if it has to. */
void pk_tree_shrink(struct pk_tree *tree);

/* What `branches` files a node under. */
static inline uint32_t pk_node_hash(struct pk_node node) {
    return pk_hash_number(pk_pair(node.parent, node.key));
}

/* The slow half of pk_tree_append. */
PK_MUST_USE bool pk_tree_make_room(struct pk_tree *tree, struct pk_error *err);

/* Moves `*node` to a new child. The caller knows that it has none with `key`. */
PK_MUST_USE static inline bool pk_tree_append(struct pk_tree *tree, uint32_t *node, uint32_t key,
                                              struct pk_error *err) {
    size_t size = tree->nodes.count;
    if ((size == tree->nodes.capacity || size > PK_MAX_NODES) && !pk_tree_make_room(tree, err))
        return false;
    tree->nodes.items[tree->nodes.count++] = (struct pk_node){.parent = *node, .key = key};
    *node = (uint32_t)size;
    return true;
}

/* The slow half of pk_tree_child. */
PK_MUST_USE bool pk_tree_branch(struct pk_tree *tree, uint32_t *node, uint32_t key, struct pk_error *err);

/* Moves `*node` to its child with `key`, which is added if it is new. Failure leaves the nodes unchanged. */
PK_MUST_USE static inline bool pk_tree_child(struct pk_tree *tree, uint32_t *node, uint32_t key, struct pk_error *err) {
    uint32_t next = *node + 1;
    if (next < tree->nodes.count && tree->nodes.items[next].parent == *node && tree->nodes.items[next].key == key) {
        *node = next;
        return true;
    }
    return pk_tree_branch(tree, node, key, err);
}

static inline uint32_t pk_tree_size(const struct pk_tree *tree) {
    return (uint32_t)tree->nodes.count;
}

/* Renumbers the nodes depth first, after which a pass over them touches memory in order. Sets `*new_ids` (one per
 * node; free it). Failure leaves the tree unchanged. */
PK_MUST_USE bool pk_tree_sort(struct pk_tree *tree, uint32_t **new_ids, struct pk_error *err);

/* Sets `*out` (one per node; free it) to each node's key, or to 0 where an ancestor has that key already. Keys are
 * first translated by `rename`, unless it is NULL, and are then below `key_count`. This is what counts a recursive
 * function once. */
PK_MUST_USE bool pk_tree_outermost(const struct pk_tree *tree, const uint32_t *rename, uint32_t key_count,
                                   uint32_t **out, struct pk_error *err);

#endif
