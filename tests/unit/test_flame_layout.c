#include "render/flame/layout.h"
#include "support/check.h"

#include <math.h>

enum { NAMES = 4, STACKS = 40, MAX_STACK = 120 };
#define SLACK 1e-9

struct sample_tree {
    struct pk_calltree calltree;
    struct pk_selection selections[2];
};

/* Stacks mostly go on with the same name, which gives long stretches as well as branches. */
static void make_tree(struct sample_tree *made, uint64_t seed, size_t sides, bool negative) {
    struct pk_error err;
    *made = (struct sample_tree){.calltree.side_count = sides};
    struct pk_calltree *calltree = &made->calltree;
    assert_ok(pk_tree_init(&calltree->tree, &err));
    for (int i = NAMES; i > 0; i--)
        assert_ok(pk_strtab_append(&calltree->names, (struct pk_text){&"abcde"[i], 1}, &err));
    for (size_t side = 0; side < sides; side++) {
        calltree->sides[side].selection = &made->selections[side];
        assert_ok(pk_array_new(calltree->sides[side].cum, STACKS * MAX_STACK + 1, &err));
    }
    for (size_t stack = 0; stack < STACKS; stack++) {
        size_t side = stack % sides;
        struct pk_item item = {.weight = pk_weight_of((int64_t)test_below(&seed, 100) + 1 - (negative ? 50 : 0))};
        assert_ok(pk_vec_push(&made->selections[side].items, item, &err));
        uint32_t node = 0;
        calltree->sides[side].cum[0] += item.weight;
        for (uint32_t depth = test_below(&seed, MAX_STACK) + 1; depth > 0; depth--) {
            uint32_t key = test_below(&seed, 12) ? 1 : 1 + test_below(&seed, NAMES);
            assert_ok(pk_tree_child(&calltree->tree, &node, key, &err));
            calltree->sides[side].cum[node] += item.weight;
        }
    }
}

static void free_tree(struct sample_tree *made) {
    pk_strtab_fini(&made->calltree.names);
    pk_tree_fini(&made->calltree.tree);
    for (size_t side = 0; side < 2; side++) {
        free(made->calltree.sides[side].cum);
        pk_vec_free(&made->selections[side].items);
    }
}

static uint32_t depth_of(const struct pk_calltree *calltree, uint32_t node) {
    uint32_t depth = 0;
    for (; node; node = calltree->tree.nodes.items[node].parent)
        depth++;
    return depth;
}

static bool box_is_right(const struct pk_calltree *calltree, const struct pk_flame_layout *layout, size_t index) {
    const struct pk_flame_box *box = &layout->boxes.items[index], *parent = &layout->boxes.items[box->parent];
    const struct pk_flame_box *previous = box - 1;
    bool fits = box->parent < index && box->row == parent->row + 1 && box->row < layout->rows &&
                box->start >= parent->start - SLACK && box->start + box->size <= parent->start + parent->size + SLACK;
    bool follows = index == 1 || previous->parent != box->parent ||
                   (box->start >= previous->start + previous->size - SLACK &&
                    strcmp(pk_calltree_name(calltree, previous->node), pk_calltree_name(calltree, box->node)) < 0);
    bool counts_levels =
        depth_of(calltree, box->node) == depth_of(calltree, parent->node) + (parent->folded ? parent->folded : 1);
    bool covers = true;
    for (size_t side = 0; side < calltree->side_count; side++)
        covers &= fabs(pk_weight_real(calltree->sides[side].cum[box->node])) <= (box->size + SLACK) * layout->whole;
    return fits && follows && counts_levels && covers;
}

static void boxes_nest_and_folds_count_every_level(void **state) {
    (void)state;
    struct pk_error err;
    size_t folds = 0;
    for (uint64_t seed = 1; seed <= 240; seed++) {
        struct sample_tree made;
        make_tree(&made, seed, seed % 2 ? 1 : 2, seed % 3 == 0);
        uint32_t max_depth = PK_FLAME_MIN_DEPTH + (uint32_t)seed % 130;
        struct pk_flame_layout layout;
        assert_ok(pk_flame_layout_build(&made.calltree, seed % 5 ? 0 : 0.02, max_depth, &layout, &err));
        assert_in_range(layout.rows, 2, max_depth + 1);
        for (size_t i = 1; i < layout.boxes.count; i++) {
            folds += layout.boxes.items[i].folded > 0;
            if (!box_is_right(&made.calltree, &layout, i))
                fail_msg("seed %d, box %zu", (int)seed, i);
        }
        pk_flame_layout_fini(&layout);
        free_tree(&made);
    }
    assert_true(folds > 100);
}

static void exactly_the_frames_that_are_wide_enough_get_boxes(void **state) {
    (void)state;
    struct pk_error err;
    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct sample_tree made;
        make_tree(&made, seed, 1, false);
        const pk_weight *cum = made.calltree.sides[0].cum;
        size_t wide = 0;
        for (uint32_t node = 0; node < pk_tree_size(&made.calltree.tree); node++)
            wide += cum[node] * 32 >= cum[0];
        struct pk_flame_layout layout;
        assert_ok(pk_flame_layout_build(&made.calltree, 1.0 / 32, MAX_STACK, &layout, &err));
        assert_int_equal(layout.boxes.count, wide);
        assert_int_equal(layout.pruned, wide < pk_tree_size(&made.calltree.tree));
        for (size_t i = 0; i < layout.boxes.count; i++) {
            const struct pk_flame_box *box = &layout.boxes.items[i];
            assert_true(fabs(100 * box->size - pk_weight_percent(cum[box->node], cum[0])) < SLACK);
        }
        pk_flame_layout_fini(&layout);
        free_tree(&made);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(boxes_nest_and_folds_count_every_level),
        cmocka_unit_test(exactly_the_frames_that_are_wide_enough_get_boxes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
