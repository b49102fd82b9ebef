/* The quick ways to build and to walk a tree, against the plain ones. */
#include "base/containers/tree_paths.h"
#include "support/check.h"

#include <string.h>

enum { KEYS = 5, DEEPEST = 40 };

struct paths {
    PK_VEC(uint32_t) keys; /* DEEPEST for each path, whose root is the last */
    PK_VEC(struct pk_path) list;
};

/* Each path leaves an earlier one somewhere, as a program's stacks do. */
static struct paths random_paths(uint64_t seed, uint32_t count) {
    struct pk_error err;
    struct paths paths = {0};
    assert_ok(pk_vec_extend(&paths.keys, (size_t)count * DEEPEST, &err) && pk_vec_extend(&paths.list, count, &err));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t *keys = paths.keys.items + (size_t)i * DEEPEST, depth = test_below(&seed, DEEPEST + 1);
        const uint32_t *earlier = paths.keys.items + (size_t)test_below(&seed, i ? i : 1) * DEEPEST;
        for (uint32_t at = 0, fresh = i ? test_below(&seed, DEEPEST) : DEEPEST; at < DEEPEST; at++)
            keys[at] = at < fresh ? test_below(&seed, KEYS) : earlier[at];
        paths.list.items[i] = (struct pk_path){.keys = keys + DEEPEST - depth, .left = depth};
    }
    return paths;
}

static void paths_fini(struct paths *paths) {
    pk_vec_free(&paths->keys);
    pk_vec_free(&paths->list);
}

static uint32_t follow_plainly(struct pk_tree *tree, struct pk_path path) {
    struct pk_error err;
    while (path.left)
        assert_ok(pk_tree_child(tree, &path.node, path.keys[--path.left], &err));
    return path.node;
}

static void following_paths_together_equals_following_each(void **state) {
    (void)state;
    enum { PATHS = 40000, BATCH = 1000 };
    struct pk_error err;
    struct pk_tree quick, plain;
    struct pk_path_inserter inserter = {.tree = &quick};
    struct paths paths = random_paths(1, PATHS);
    assert_ok(pk_tree_init(&quick, &err) && pk_tree_init(&plain, &err));
    for (size_t first = 0; first < PATHS; first += BATCH) {
        struct pk_path batch[BATCH];
        memcpy(batch, paths.list.items + first, sizeof batch);
        assert_ok(pk_insert_paths(&inserter, batch, BATCH, &err));
        for (size_t i = 0; i < BATCH; i++)
            assert_int_equal(batch[i].node, follow_plainly(&plain, paths.list.items[first + i]));
    }
    assert_non_null(inserter.shortcuts);
    assert_int_equal(quick.nodes.count, plain.nodes.count);
    pk_path_inserter_fini(&inserter);
    pk_tree_fini(&quick);
    pk_tree_fini(&plain);
    paths_fini(&paths);
}

static void check_outermost(const struct pk_tree *tree) {
    static const uint32_t rename[KEYS] = {1, 2, 0, 3, 1};
    const struct pk_node *nodes = tree->nodes.items;
    struct pk_error err;
    uint32_t *outermost;
    assert_ok(pk_tree_outermost(tree, rename, 4, &outermost, &err));
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        uint32_t key = rename[nodes[id].key];
        for (uint32_t above = nodes[id].parent; above; above = nodes[above].parent)
            key = rename[nodes[above].key] == key ? 0 : key;
        assert_int_equal(outermost[id], key);
    }
    free(outermost);
}

static void check_depth_first(const struct pk_tree *tree) {
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        uint32_t above = id - 1;
        while (above > tree->nodes.items[id].parent)
            above = tree->nodes.items[above].parent;
        assert_int_equal(above, tree->nodes.items[id].parent);
    }
}

static void sorting_keeps_the_paths_and_recursion_counts_once_in_any_order(void **state) {
    (void)state;
    enum { MOST_PATHS = 100 };
    struct pk_error err;
    for (uint32_t count = 1; count <= MOST_PATHS; count++) {
        struct pk_tree tree;
        struct paths paths = random_paths(count, count);
        uint32_t ends[MOST_PATHS], *new_ids;
        assert_ok(pk_tree_init(&tree, &err));
        for (size_t i = 0; i < count; i++)
            ends[i] = follow_plainly(&tree, paths.list.items[i]);
        check_outermost(&tree);
        assert_ok(pk_tree_sort(&tree, &new_ids, &err));
        check_depth_first(&tree);
        check_outermost(&tree);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(follow_plainly(&tree, paths.list.items[i]), new_ids[ends[i]]);
        free(new_ids);
        pk_tree_fini(&tree);
        paths_fini(&paths);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(following_paths_together_equals_following_each),
        cmocka_unit_test(sorting_keeps_the_paths_and_recursion_counts_once_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
