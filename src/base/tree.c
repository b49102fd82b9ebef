#include "base/tree.h"

#include "base/limits.h"

bool pk_tree_init(struct pk_tree *tree, struct pk_error *err) {
    *tree = (struct pk_tree){0};
    return pk_vec_extend(&tree->nodes, 1, err);
}

void pk_tree_shrink(struct pk_tree *tree) {
    pk_index_fini(&tree->branches);
    tree->indexed = 0;
}

void pk_tree_fini(struct pk_tree *tree) {
    pk_vec_free(&tree->nodes);
    pk_tree_shrink(tree);
}

static uint32_t hash_node(struct pk_node node) {
    return pk_hash_number(pk_pair(node.parent, node.key));
}

static bool index_new_nodes(struct pk_tree *tree, struct pk_error *err) {
    for (; tree->indexed < tree->nodes.count; tree->indexed++) {
        struct pk_node node = tree->nodes.items[tree->indexed];
        if (node.parent + 1 < tree->indexed && !pk_index_add(&tree->branches, hash_node(node), tree->indexed, err))
            return false;
    }
    return true;
}

bool pk_tree_branch(struct pk_tree *tree, uint32_t *node, uint32_t key, struct pk_error *err) {
    struct pk_node wanted = {.parent = *node, .key = key};
    uint32_t size = pk_tree_size(tree);
    /* The newest node has no children yet. */
    if (wanted.parent + 1 < size) {
        if (!index_new_nodes(tree, err))
            return false;
        struct pk_probe probe = pk_index_probe(&tree->branches, hash_node(wanted));
        for (uint32_t id; (id = pk_index_next(&tree->branches, &probe));) {
            if (tree->nodes.items[id].parent == wanted.parent && tree->nodes.items[id].key == key) {
                *node = id;
                return true;
            }
        }
    }
    if (size > PK_MAX_NODES)
        return pk_fail(err, PK_E_LIMIT, "more than %u stack nodes, which is the limit", PK_MAX_NODES);
    if (!pk_vec_push(&tree->nodes, wanted, err))
        return false;
    *node = size;
    return true;
}

bool pk_tree_outermost(const struct pk_tree *tree, const uint32_t *rename, uint32_t key_count, uint32_t **out,
                       struct pk_error *err) {
    const struct pk_node *nodes = tree->nodes.items;
    uint32_t size = pk_tree_size(tree);
    uint32_t *child = NULL, *sibling = NULL, *holder = NULL; /* holder: the node on the current path with a key */
    bool ok =
        pk_array_new(child, size, err) && pk_array_new(sibling, size, err) && pk_array_new(holder, key_count, err);
    if (!ok)
        goto done;
    for (uint32_t id = size - 1; id > 0; id--) {
        sibling[id] = child[nodes[id].parent];
        child[nodes[id].parent] = id;
    }
    /* A depth-first walk. It reads each node's child link once, and puts the answer in its place. */
    uint32_t at = child[0];
    child[0] = 0;
    while (at) {
        uint32_t key = rename[nodes[at].key], next = child[at];
        child[at] = holder[key] ? 0 : key;
        if (!holder[key])
            holder[key] = at;
        for (; !next && at; at = nodes[at].parent) {
            holder[child[at]] = 0;
            next = sibling[at];
        }
        at = next;
    }
    *out = child;
    child = NULL;
done:
    free(child);
    free(sibling);
    free(holder);
    return ok;
}
