#include "tui/tree.h"

/* A node starts open if a child of it has this fraction of the whole. */
enum { OPEN_FRACTION = 10 };

pk_weight pk_tui_tree_size(const struct pk_tui_tree *tree, uint32_t node) {
    pk_weight most = 0;
    for (size_t side = 0; side < tree->calltree.side_count; side++) {
        pk_weight size = pk_weight_abs(tree->calltree.sides[side].cum[node]);
        most = size > most ? size : most;
    }
    return most;
}

bool pk_tui_tree_index(struct pk_tui_tree *tree, struct pk_error *err) {
    uint32_t size = pk_tree_size(&tree->calltree.tree);
    if (!pk_array_new(tree->starts, size + 1, err) || !pk_array_new(tree->children, size, err) ||
        !pk_array_new(tree->states, size, err))
        return false;
    pk_weight heavy = pk_tui_tree_size(tree, 0) / OPEN_FRACTION;
    for (uint32_t node = 1; node < size; node++) {
        tree->starts[pk_tui_tree_parent(tree, node)]++;
        tree->states[pk_tui_tree_parent(tree, node)].open |= pk_tui_tree_size(tree, node) > heavy;
    }
    for (uint32_t node = 1; node <= size; node++)
        tree->starts[node] += tree->starts[node - 1];
    for (uint32_t node = size; node-- > 1;)
        tree->children[--tree->starts[pk_tui_tree_parent(tree, node)]] = node;
    return true;
}

void pk_tui_tree_fini(struct pk_tui_tree *tree) {
    pk_calltree_fini(&tree->calltree);
    free(tree->starts);
    free(tree->children);
    free(tree->states);
    *tree = (struct pk_tui_tree){0};
}

static int heavier_first(const void *left, const void *right, void *context) {
    const struct pk_tui_tree *tree = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = PK_ORDER(pk_tui_tree_size(tree, b), pk_tui_tree_size(tree, a));
    order = order ? order : strcmp(pk_calltree_name(&tree->calltree, a), pk_calltree_name(&tree->calltree, b));
    return order ? order : PK_ORDER(a, b);
}

struct pk_tui_children pk_tui_tree_children(struct pk_tui_tree *tree, uint32_t node) {
    uint32_t *nodes = tree->children + tree->starts[node];
    size_t count = tree->starts[node + 1] - tree->starts[node];
    if (!tree->states[node].sorted)
        qsort_r(nodes, count, sizeof *nodes, heavier_first, tree);
    tree->states[node].sorted = true;
    return (struct pk_tui_children){nodes, count};
}

uint32_t pk_tui_tree_heaviest(const struct pk_tui_tree *tree, const char *name) {
    uint32_t key = pk_strtab_find(&tree->calltree.names, pk_text_of(name)), best = 0;
    for (uint32_t node = 1; key && node < pk_tree_size(&tree->calltree.tree); node++)
        if (tree->calltree.tree.nodes.items[node].key == key &&
            (!best || pk_tui_tree_size(tree, node) > pk_tui_tree_size(tree, best)))
            best = node;
    return best;
}

uint32_t pk_tui_tree_same(struct pk_tui_tree *tree, const struct pk_tui_tree *other, uint32_t node) {
    uint32_t same = 0;
    for (uint32_t reached = 0; reached != node;) {
        uint32_t next = node;
        while (pk_tui_tree_parent(other, next) != reached)
            next = pk_tui_tree_parent(other, next);
        struct pk_tui_children rest = pk_tui_tree_children(tree, same);
        while (rest.count &&
               strcmp(pk_calltree_name(&tree->calltree, *rest.nodes), pk_calltree_name(&other->calltree, next)) != 0)
            rest.nodes++, rest.count--;
        if (!rest.count)
            break;
        same = *rest.nodes;
        reached = next;
    }
    return same;
}

bool pk_tui_matches(const char *name, const char *text) {
    return (strpbrk(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") ? strstr : strcasestr)(name, text);
}

bool pk_tui_tree_find(struct pk_tui_tree *tree, const char *text, bool backwards, uint32_t *from,
                      struct pk_error *err) {
    const struct pk_calltree *calltree = &tree->calltree;
    const struct pk_node *nodes = calltree->tree.nodes.items;
    bool *matching;
    if (!pk_array_new(matching, pk_strtab_size(&calltree->names), err))
        return false;
    for (uint32_t key = 1; key < pk_strtab_size(&calltree->names); key++)
        matching[key] = pk_tui_matches(pk_strtab_get(&calltree->names, key), text);
    int sign = backwards ? -1 : 1;
    uint32_t first = 0, next = 0;
    for (uint32_t node = 1; node < pk_tree_size(&calltree->tree); node++) {
        if (!matching[nodes[node].key])
            continue;
        if (!first || sign * heavier_first(&node, &first, tree) < 0)
            first = node;
        if (matching[nodes[*from].key] && sign * heavier_first(&node, from, tree) > 0 &&
            (!next || sign * heavier_first(&node, &next, tree) < 0))
            next = node;
    }
    free(matching);
    *from = next ? next : first;
    return true;
}
