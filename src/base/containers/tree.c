#include "base/containers/tree.h"

enum { NODES_AHEAD = 32 };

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

static bool index_new_nodes(struct pk_tree *tree, struct pk_error *err) {
    for (; tree->indexed < tree->nodes.count; tree->indexed++) {
        struct pk_node node = tree->nodes.items[tree->indexed];
        if (node.parent + 1 < tree->indexed && !pk_index_add(&tree->branches, pk_node_hash(node), tree->indexed, err))
            return false;
    }
    return true;
}

bool pk_tree_make_room(struct pk_tree *tree, struct pk_error *err) {
    if (tree->nodes.count > PK_MAX_NODES)
        return pk_fail(err, PK_E_LIMIT, "more than %u stack nodes, which is the limit", PK_MAX_NODES);
    return pk_vec_reserve(&tree->nodes, tree->nodes.count + 1, err);
}

bool pk_tree_branch(struct pk_tree *tree, uint32_t *node, uint32_t key, struct pk_error *err) {
    struct pk_node wanted = {.parent = *node, .key = key};
    uint32_t size = pk_tree_size(tree);
    /* The newest node has no children yet. */
    if (wanted.parent + 1 < size) {
        if (!index_new_nodes(tree, err))
            return false;
        struct pk_probe probe = pk_index_probe(&tree->branches, pk_node_hash(wanted));
        for (uint32_t id; (id = pk_index_next(&tree->branches, &probe));) {
            if (tree->nodes.items[id].parent == wanted.parent && tree->nodes.items[id].key == key) {
                *node = id;
                return true;
            }
        }
    }
    return pk_tree_append(tree, node, key, err);
}

/* Sets `*out` (one per node; free it) to each node's place in a depth-first walk. */
static bool number_depth_first(const struct pk_tree *tree, uint32_t **out, struct pk_error *err) {
    const struct pk_node *nodes = tree->nodes.items;
    uint32_t size = pk_tree_size(tree);
    uint32_t *places = NULL, *below = NULL; /* below: the number of a node's descendants */
    if (!pk_array_new(places, size, err) || !pk_array_new(below, size, err)) {
        free(places);
        return false;
    }
    /* First, how far each node lies before the end of its parent's subtree. */
    for (uint32_t id = size - 1; id > 0; id--) {
        __builtin_prefetch(&below[nodes[id > NODES_AHEAD ? id - NODES_AHEAD : 0].parent]);
        places[id] = below[nodes[id].parent] += below[id] + 1;
    }
    uint32_t *ends = below; /* adding its first place turns a subtree's count into where it ends */
    ends[0]++;
    for (uint32_t id = 1; id < size; id++) {
        __builtin_prefetch(&ends[nodes[id + NODES_AHEAD < size ? id + NODES_AHEAD : 0].parent]);
        places[id] = ends[nodes[id].parent] - places[id];
        ends[id] += places[id] + 1;
    }
    free(below);
    *out = places;
    return true;
}

bool pk_tree_sort(struct pk_tree *tree, uint32_t **new_ids, struct pk_error *err) {
    const struct pk_node *nodes = tree->nodes.items;
    uint32_t size = pk_tree_size(tree), *ids = NULL;
    struct pk_node *sorted;
    pk_tree_shrink(tree);
    if (!number_depth_first(tree, &ids, err) || !pk_array_new(sorted, size, err)) {
        free(ids);
        return false;
    }
    for (uint32_t id = 1; id < size; id++) {
        uint32_t ahead = id + NODES_AHEAD < size ? id + NODES_AHEAD : 0;
        __builtin_prefetch(&ids[nodes[ahead].parent]);
        __builtin_prefetch(&sorted[ids[ahead]]);
        sorted[ids[id]] = (struct pk_node){.parent = ids[nodes[id].parent], .key = nodes[id].key};
    }
    free(tree->nodes.items);
    tree->nodes.items = sorted;
    tree->nodes.capacity = size;
    *new_ids = ids;
    return true;
}

/* A node, and its depth. */
struct visit {
    uint32_t node, depth;
};

struct walk {
    const uint32_t *rename;
    const uint32_t *order; /* the nodes by their place in the walk; NULL to try them as they are */
    uint32_t *path;        /* by depth: the last node visited there */
    uint32_t *depths;      /* by node */
    struct visit *holders; /* by key: the last node that was the outermost with it */
    uint32_t *outermost;
};

/* False if the order turns out not to be depth first. */
static bool find_outermost(const struct pk_tree *tree, struct walk walk) {
    const struct pk_node *nodes = tree->nodes.items;
    uint32_t size = pk_tree_size(tree);
    for (uint32_t place = 1, last_depth = 0; place < size; place++) {
        uint32_t id = walk.order ? walk.order[place] : place, parent = nodes[id].parent, above = walk.depths[parent];
        if (above > last_depth || walk.path[above] != parent)
            return false;
        uint32_t key = walk.rename ? walk.rename[nodes[id].key] : nodes[id].key;
        struct visit holder = walk.holders[key];
        bool is_inside = (holder.node != 0) & (holder.depth <= above) & (walk.path[holder.depth] == holder.node);
        last_depth = walk.depths[id] = above + 1;
        walk.path[last_depth] = id;
        walk.outermost[id] = is_inside ? 0 : key;
        walk.holders[key] = is_inside ? holder : (struct visit){id, last_depth};
    }
    return true;
}

/* Sets `*out` to NULL if the order is not depth first. */
static bool try_order(const struct pk_tree *tree, struct walk walk, uint32_t key_count, uint32_t **out,
                      struct pk_error *err) {
    uint32_t size = pk_tree_size(tree);
    bool ok = pk_array_new(walk.outermost, size, err) && pk_array_new(walk.depths, size, err) &&
              pk_array_new(walk.path, size, err) && pk_array_new(walk.holders, key_count, err);
    *out = ok && find_outermost(tree, walk) ? walk.outermost : NULL;
    if (!*out)
        free(walk.outermost);
    free(walk.path);
    free(walk.depths);
    free(walk.holders);
    return ok;
}

bool pk_tree_outermost(const struct pk_tree *tree, const uint32_t *rename, uint32_t key_count, uint32_t **out,
                       struct pk_error *err) {
    if (!try_order(tree, (struct walk){.rename = rename}, key_count, out, err))
        return false;
    if (*out)
        return true;
    uint32_t *places = NULL, *order = NULL;
    bool ok = number_depth_first(tree, &places, err) && pk_array_new(order, tree->nodes.count, err);
    for (uint32_t id = 1; ok && id < tree->nodes.count; id++)
        order[places[id]] = id;
    free(places);
    ok = ok && try_order(tree, (struct walk){.rename = rename, .order = order}, key_count, out, err);
    free(order);
    return ok;
}
