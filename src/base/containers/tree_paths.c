/* A step down a large tree costs a cache miss and a mispredicted branch. So paths are walked side by side, with each
 * loop asking for the memory that the next one reads, and well-trodden stretches are taken in one step. */
#include "base/containers/tree_paths.h"

#include <string.h>

enum { SIDE_BY_SIDE = 32, STRIDE = 6, SHORTCUTS = 1 << 16, NODES_WORTH_SHORTCUTS = 1 << 15 };

/* An entry of a cache, in which a newer one replaces an older one of the same hash. It is empty if `to` is 0. */
struct pk_shortcut {
    uint32_t from, to;
    uint32_t keys[STRIDE];
};

struct group {
    struct pk_path *paths[SIDE_BY_SIDE];
    size_t count;
};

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

/* Follows the paths as far as the tree has them already, or less far. */
static void take_steps(const struct pk_tree *tree, const struct group *group) {
    struct walker {
        struct pk_path *path;
        struct pk_probe probe;
        uint32_t found;
    } walkers[SIDE_BY_SIDE];
    size_t count = group->count;
    for (size_t i = 0; i < count; i++)
        walkers[i] = (struct walker){.path = group->paths[i]};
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
            walkers[kept] = (struct walker){path, pk_index_probe(&tree->branches, pk_node_hash(next_step(path))), 0};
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

static const uint32_t *next_stride(const struct pk_path *path) {
    return path->keys + path->left - STRIDE;
}

static struct pk_shortcut *shortcut_for(const struct pk_path_inserter *inserter, const struct pk_path *path) {
    const uint32_t *keys = next_stride(path);
    uint64_t mixed = path->node;
    for (size_t i = 0; i < STRIDE; i += 2)
        mixed = (mixed ^ pk_pair(keys[i + 1], keys[i])) * 0x9e3779b97f4a7c15;
    return &inserter->shortcuts[mixed / (UINT64_MAX / SHORTCUTS + 1)];
}

static void take_shortcuts(const struct pk_path_inserter *inserter, struct group group) {
    const struct pk_shortcut *shortcuts[SIDE_BY_SIDE];
    while (group.count) {
        size_t kept = 0;
        for (size_t i = 0; i < group.count; i++) {
            if (group.paths[i]->left < STRIDE)
                continue;
            shortcuts[kept] = shortcut_for(inserter, group.paths[i]);
            __builtin_prefetch(shortcuts[kept]);
            group.paths[kept++] = group.paths[i];
        }
        group.count = 0;
        for (size_t i = 0; i < kept; i++) {
            struct pk_path *path = group.paths[i];
            if (!shortcuts[i]->to || shortcuts[i]->from != path->node ||
                memcmp(shortcuts[i]->keys, next_stride(path), sizeof shortcuts[i]->keys) != 0)
                continue;
            path->node = shortcuts[i]->to;
            path->left -= STRIDE;
            group.paths[group.count++] = path;
        }
    }
}

/* Walks one stride of each path. If the tree has it all, it becomes a shortcut and the path stays in the group. */
static void learn_shortcuts(const struct pk_path_inserter *inserter, struct group *group) {
    struct pk_path strides[SIDE_BY_SIDE];
    struct group of_strides = {.count = group->count};
    for (size_t i = 0; i < group->count; i++) {
        const struct pk_path *path = group->paths[i];
        strides[i] = path->left < STRIDE ? *path : (struct pk_path){next_stride(path), STRIDE, path->node};
        of_strides.paths[i] = &strides[i];
    }
    take_steps(inserter->tree, &of_strides);
    group->count = 0;
    for (size_t i = 0; i < of_strides.count; i++) {
        struct pk_path *path = group->paths[i];
        if (!strides[i].left && path->left >= STRIDE) {
            struct pk_shortcut *shortcut = shortcut_for(inserter, path);
            shortcut->from = path->node;
            shortcut->to = strides[i].node;
            memcpy(shortcut->keys, strides[i].keys, sizeof shortcut->keys);
            group->paths[group->count++] = path;
        }
        path->node = strides[i].node;
        path->left = (path->left < STRIDE ? 0 : path->left - STRIDE) + strides[i].left;
    }
}

static void follow_known(const struct pk_path_inserter *inserter, struct pk_path *paths, size_t count) {
    struct group group = {.count = count};
    for (size_t i = 0; i < count; i++)
        group.paths[i] = &paths[i];
    if (inserter->shortcuts) {
        take_shortcuts(inserter, group);
        learn_shortcuts(inserter, &group);
    }
    take_steps(inserter->tree, &group);
}

bool pk_insert_paths(struct pk_path_inserter *inserter, struct pk_path *paths, size_t count, struct pk_error *err) {
    struct pk_tree *tree = inserter->tree;
    if (!inserter->shortcuts && tree->nodes.count >= NODES_WORTH_SHORTCUTS &&
        !pk_array_new(inserter->shortcuts, SHORTCUTS, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (i % SIDE_BY_SIDE == 0 && tree->branches.slots)
            follow_known(inserter, paths + i, count - i < SIDE_BY_SIDE ? count - i : SIDE_BY_SIDE);
        for (struct pk_path *path = &paths[i]; path->left; path->left--)
            if (!pk_tree_child(tree, &path->node, path->keys[path->left - 1], err))
                return false;
    }
    return true;
}

void pk_path_inserter_fini(struct pk_path_inserter *inserter) {
    free(inserter->shortcuts);
    inserter->shortcuts = NULL;
}
