#include "base/tree.h"

#include "base/limits.h"

enum { SIDE_BY_SIDE = 32 };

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

bool pk_tree_append(struct pk_tree *tree, uint32_t *node, uint32_t key, struct pk_error *err) {
    struct pk_node wanted = {.parent = *node, .key = key};
    uint32_t size = pk_tree_size(tree);
    if (size > PK_MAX_NODES)
        return pk_fail(err, PK_E_LIMIT, "more than %u stack nodes, which is the limit", PK_MAX_NODES);
    if (!pk_vec_push(&tree->nodes, wanted, err))
        return false;
    *node = size;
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
    return pk_tree_append(tree, node, key, err);
}

static struct pk_node next_step(const struct pk_path *path) {
    return (struct pk_node){.parent = path->node, .key = path->keys[path->left - 1]};
}

/* Moves to `node` if that is the path's next step. */
static bool take_step(const struct pk_tree *tree, struct pk_path *path, uint32_t node) {
    struct pk_node step = next_step(path);
    if (node >= tree->nodes.count || tree->nodes.items[node].parent != step.parent ||
        tree->nodes.items[node].key != step.key)
        return false;
    path->node = node;
    path->left--;
    return true;
}

/* Follows the paths as far as the tree has them already. Each loop asks for the memory that the next one reads. */
static void follow_known(const struct pk_tree *tree, struct pk_path *paths, size_t count) {
    struct walker {
        struct pk_path *path;
        struct pk_probe probe;
        uint32_t found;
    } walkers[SIDE_BY_SIDE];
    for (size_t i = 0; i < count; i++)
        walkers[i] = (struct walker){.path = &paths[i]};
    while (count) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            struct pk_path *path = walkers[i].path;
            if (walkers[i].found && !take_step(tree, path, walkers[i].found))
                continue;
            while (path->left && take_step(tree, path, path->node + 1)) {
            }
            if (!path->left)
                continue;
            walkers[kept] = (struct walker){path, pk_index_probe(&tree->branches, hash_node(next_step(path))), 0};
            __builtin_prefetch(&tree->branches.slots[walkers[kept++].probe.at]);
        }
        count = 0;
        for (size_t i = 0; i < kept; i++) {
            walkers[i].found = pk_index_next(&tree->branches, &walkers[i].probe);
            __builtin_prefetch(&tree->nodes.items[walkers[i].found]);
            walkers[count] = walkers[i];
            count += walkers[i].found != 0;
        }
    }
}

bool pk_tree_follow(struct pk_tree *tree, struct pk_path *paths, size_t count, struct pk_error *err) {
    for (size_t i = 0; i < count; i++) {
        if (i % SIDE_BY_SIDE == 0 && tree->branches.slots)
            follow_known(tree, paths + i, count - i < SIDE_BY_SIDE ? count - i : SIDE_BY_SIDE);
        for (struct pk_path *path = &paths[i]; path->left; path->left--)
            if (!pk_tree_child(tree, &path->node, path->keys[path->left - 1], err))
                return false;
    }
    return true;
}

bool pk_tree_sort(struct pk_tree *tree, uint32_t **new_ids, struct pk_error *err) {
    const struct pk_node *nodes = tree->nodes.items;
    uint32_t size = pk_tree_size(tree);
    uint32_t *ids = NULL, *room = NULL; /* room: a node's descendants, and later the id for its next child */
    struct pk_node *sorted = NULL;
    pk_tree_shrink(tree);
    if (!pk_array_new(ids, size, err) || !pk_array_new(room, size, err) || !pk_array_new(sorted, size, err)) {
        free(ids);
        free(room);
        return false;
    }
    for (uint32_t id = size - 1; id > 0; id--)
        room[nodes[id].parent] += room[id] + 1;
    room[0] = 1;
    for (uint32_t id = 1; id < size; id++) {
        uint32_t parent = nodes[id].parent;
        ids[id] = room[parent];
        room[parent] += room[id] + 1;
        room[id] = ids[id] + 1;
        sorted[ids[id]] = (struct pk_node){.parent = ids[parent], .key = nodes[id].key};
    }
    free(room);
    free(tree->nodes.items);
    tree->nodes.items = sorted;
    tree->nodes.capacity = size;
    *new_ids = ids;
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
