#include "report/diff/tree.h"

#include "report/diff/moves.h"
#include "report/diff/tally.h"

#include <math.h>

enum {
    /* In a larger tree, only nodes with at least one part in LEAST_PART of the total are tested. */
    MOST_TESTS = 1 << 16,
    LEAST_PART = 20000,
};

static double node_delta(const struct pk_calltree *calltree, uint32_t node) {
    return pk_weight_real(calltree->sides[PK_SIDE_NEW].cum[node] - calltree->sides[PK_SIDE_BASE].cum[node]);
}

enum pk_node_change pk_change_within(struct pk_interval interval) {
    const double rounding = 1e-6;
    return interval.low > rounding ? PK_NODE_GREW : interval.high < -rounding ? PK_NODE_SHRANK : PK_NODE_NOISE;
}

struct tests {
    uint32_t *node_tests;     /* by node: its tally, or that of its nearest tested ancestor */
    PK_VEC(uint32_t) parents; /* by tally */
    uint32_t *item_tests[2];
    struct pk_diff_tally *tallies;
};

static bool is_tested(const struct tests *tests, const struct pk_calltree *calltree, uint32_t node) {
    return !node || tests->node_tests[node] != tests->node_tests[calltree->tree.nodes.items[node].parent];
}

static bool choose_tests(const struct pk_calltree *calltree, struct tests *tests, struct pk_error *err) {
    uint32_t count = pk_tree_size(&calltree->tree);
    const pk_weight *cum[2] = {calltree->sides[0].cum, calltree->sides[1].cum};
    pk_weight least = count > MOST_TESTS ? (pk_weight_abs(cum[0][0]) + pk_weight_abs(cum[1][0])) / LEAST_PART : 0;
    if (!pk_array_new(tests->node_tests, count, err) || !pk_vec_push(&tests->parents, 0, err))
        return false;
    for (uint32_t node = 1; node < count; node++) {
        uint32_t above = tests->node_tests[calltree->tree.nodes.items[node].parent];
        bool tested = pk_weight_abs(cum[0][node]) + pk_weight_abs(cum[1][node]) >= least;
        tests->node_tests[node] = tested ? (uint32_t)tests->parents.count : above;
        if (tested && !pk_vec_push(&tests->parents, above, err))
            return false;
    }
    for (int side = 0; side < 2; side++) {
        size_t items = calltree->sides[side].selection->items.count;
        if (!pk_array_new(tests->item_tests[side], items, err))
            return false;
        for (size_t i = 0; i < items; i++)
            tests->item_tests[side][i] = tests->node_tests[calltree->sides[side].item_nodes[i]];
    }
    return pk_array_new(tests->tallies, tests->parents.count, err);
}

static bool test_nodes(const struct pk_diff_pair *pair, struct pk_diff_tree *tree, struct pk_error *err) {
    const struct pk_calltree *calltree = &tree->calltree;
    struct tests tests = {0};
    struct pk_family family = {.model = &pair->model, .alpha = pk_diff_pair_alpha(pair)};
    bool ok = choose_tests(calltree, &tests, err) &&
              pk_diff_tally_items(pair, tests.item_tests, tests.parents.items, tests.tallies, tests.parents.count, err);
    for (size_t test = 0; ok && test < tests.parents.count; test++)
        pk_family_enrol(&family, &tests.tallies[test]);
    /* The whole is tested by itself, as for the verdict, and so is a frame that lies on every stack. */
    if (ok && !pair->options.normalize)
        tree->changes[0] =
            (uint8_t)pk_change_within(pk_diff_tally_interval(&tests.tallies[0], &pair->model, family.alpha));
    for (uint32_t node = 1; ok && node < pk_tree_size(&calltree->tree); node++) {
        uint32_t parent = calltree->tree.nodes.items[node].parent;
        const pk_weight *new = calltree->sides[PK_SIDE_NEW].cum, *base = calltree->sides[PK_SIDE_BASE].cum;
        if (new[node] == new[parent] && base[node] == base[parent])
            tree->changes[node] = tree->changes[parent];
        else if (is_tested(&tests, calltree, node))
            tree->changes[node] =
                (uint8_t)pk_change_within(pk_family_interval(&family, &tests.tallies[tests.node_tests[node]]));
    }
    free(tests.node_tests);
    pk_vec_free(&tests.parents);
    free(tests.item_tests[0]);
    free(tests.item_tests[1]);
    free(tests.tallies);
    return ok;
}

/* Inlining makes paths appear and vanish with all that they call, though nothing costs more or less. */
static void mark_moved_paths(struct pk_diff_tree *tree, const struct pk_moves *moves) {
    const struct pk_calltree *calltree = &tree->calltree;
    const struct pk_node *nodes = calltree->tree.nodes.items;
    uint32_t count = pk_tree_size(&calltree->tree);
    const double *left = moves->unexplained;
    for (uint32_t node = 1; node < count; node++) {
        if (tree->changes[node] == PK_NODE_NOISE)
            continue;
        const struct pk_move *move = &moves->keys[nodes[node].key];
        double delta = node_delta(calltree, node);
        bool may_have_moved = pk_node_is_one_sided(calltree, node) || move->moved / delta > 0.5;
        bool passes_on = node_delta(calltree, nodes[node].parent) / delta > 0.5 &&
                         tree->changes[nodes[node].parent] == tree->changes[node];
        if (may_have_moved && !passes_on && left[node] / delta < 0.5)
            tree->changes[node] = PK_NODE_MOVED;
    }
}

/* In an inverted tree, all the nodes under one child of the root are that function's self weight. */
static bool mark_moved_leaves(struct pk_diff_tree *tree, const struct pk_moves *moves, struct pk_error *err) {
    const struct pk_tree *paths = &tree->calltree.tree;
    bool *moved;
    if (!pk_array_new(moved, pk_tree_size(paths), err))
        return false;
    for (uint32_t node = 1; node < pk_tree_size(paths); node++) {
        struct pk_node at = paths->nodes.items[node];
        moved[node] =
            at.parent ? moved[at.parent] : fabs(moves->keys[at.key].moved) > fabs(moves->keys[at.key].delta) / 2;
        if (moved[node] && tree->changes[node] != PK_NODE_NOISE)
            tree->changes[node] = PK_NODE_MOVED;
    }
    free(moved);
    return true;
}

bool pk_diff_tree_build(const struct pk_diff_pair *pair, bool inverted, pk_weight least, struct pk_diff_tree *out,
                        struct pk_error *err) {
    *out = (struct pk_diff_tree){.tested = !pair->model.unknown};
    struct pk_calltree *calltree = &out->calltree;
    struct pk_moves moves = {0};
    bool ok = pk_calltree_build(&pair->sides[PK_SIDE_NEW], &pair->sides[PK_SIDE_BASE], pk_diff_rename, calltree, err) &&
              pk_moves_find(calltree, &moves, err) && (!inverted || pk_calltree_invert(calltree, least, err)) &&
              pk_array_new(out->changes, pk_tree_size(&calltree->tree), err) &&
              (!out->tested || test_nodes(pair, out, err));
    for (uint32_t node = 0; ok && !out->tested && node < pk_tree_size(&calltree->tree); node++) {
        double delta = node_delta(calltree, node);
        out->changes[node] = (uint8_t)pk_change_within((struct pk_interval){delta, delta});
    }
    if (ok && inverted)
        ok = mark_moved_leaves(out, &moves, err);
    else if (ok)
        mark_moved_paths(out, &moves);
    pk_moves_fini(&moves);
    return ok;
}

void pk_diff_tree_fini(struct pk_diff_tree *tree) {
    pk_calltree_fini(&tree->calltree);
    free(tree->changes);
    *tree = (struct pk_diff_tree){0};
}
