#include "report/stacks/callers.h"
#include "report/stacks/calltree.h"
#include "report/stacks/top.h"
#include "support/check.h"
#include "support/random_run.h"

#include <inttypes.h>

enum { SEEDS = 150 };

static const char *const groups[] = {
    "function",   "line",          "file",        "module",      "stack",        "size",        "thread",
    "label:zone", "function,size", "thread,line", "thread,size", "stack,thread", "size,module",
};

static struct pk_query query_for(uint64_t seed, const char *group) {
    static const char *hide[] = {"f[13]"}, *ignore[] = {"f7"};
    return (struct pk_query){.by = seed % 2 ? "cpu" : "bytes",
                             .group = group,
                             .hide = {hide, seed % 3 == 0, 1},
                             .ignore = {ignore, seed % 5 == 0, 1}};
}

static void self_weights_sum_to_the_total_under_every_grouping(void **state) {
    (void)state;
    struct pk_error err;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct pk_run *run = test_random_run(seed);
        for (size_t g = 0; g < PK_COUNT(groups); g++) {
            struct pk_query query = query_for(seed, groups[g]);
            struct pk_selection selection;
            struct pk_top top;
            assert_ok(pk_select(run, &query, &selection, &err) &&
                      pk_top_build(&selection, (struct pk_top_options){.whole_numbers = true}, &top, &err));
            pk_weight sum = 0, total = pk_weight_of(pk_weight_round(selection.total));
            bool is_bounded = true;
            for (size_t i = 0; i < top.rows.count; i++) {
                sum += top.rows.items[i].self;
                is_bounded &= top.rows.items[i].self <= top.rows.items[i].cum && top.rows.items[i].cum <= total;
            }
            if (sum != total || !is_bounded)
                fail_msg("seed %" PRIu64 ", group %s", seed, groups[g]);
            pk_top_fini(&top);
            pk_selection_fini(&selection);
        }
        pk_run_free(run);
    }
}

/* One function's row, by walking every stack. */
static struct pk_row walk_stacks(const struct pk_selection *selection, const char *function) {
    const struct pk_run *run = selection->run;
    struct pk_row row = {0};
    for (size_t i = 0; i < selection->items.count; i++) {
        const struct pk_item *item = &selection->items.items[i];
        bool is_leaf = true, found = false;
        for (pk_stack_id stack = item->sample.stack; stack && !found; stack = pk_run_parent(run, stack)) {
            if (selection->hidden[run->stacks.nodes.items[stack].key])
                continue;
            found = strcmp(pk_run_text(run, pk_run_leaf(run, stack)->function), function) == 0;
            row.self += found && is_leaf ? item->weight : 0;
            is_leaf = false;
        }
        row.cum += found ? item->weight : 0;
        row.cum_noise.observations += found ? item->noise.observations : 0;
    }
    return row;
}

static void rows_equal_a_walk_of_every_stack(void **state) {
    (void)state;
    struct pk_error err;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct pk_run *run = test_random_run(seed);
        struct pk_query query = query_for(seed, NULL);
        struct pk_selection selection;
        struct pk_rollup rollup;
        assert_ok(pk_select(run, &query, &selection, &err) && pk_rollup_build(&selection, NULL, &rollup, &err));
        for (size_t i = 0; i < rollup.rows.count; i++) {
            const struct pk_row *row = &rollup.rows.items[i];
            struct pk_row walked = walk_stacks(&selection, row->name);
            if (row->name[0] == 'f' &&
                (row->self != walked.self / selection.divisor || row->cum != walked.cum / selection.divisor ||
                 row->cum_noise.observations != walked.cum_noise.observations))
                fail_msg("seed %" PRIu64 ", row %s", seed, row->name);
        }
        pk_rollup_fini(&rollup);
        pk_selection_fini(&selection);
        pk_run_free(run);
    }
}

/* The weight of the stacks in which one function calls another, by walking each. */
static pk_weight walk_calls(const struct pk_selection *selection, const char *caller, const char *callee) {
    const struct pk_run *run = selection->run;
    pk_weight sum = 0;
    for (size_t i = 0; i < selection->items.count; i++) {
        const char *below = "";
        bool found = false;
        for (pk_stack_id stack = selection->items.items[i].sample.stack; stack; stack = pk_run_parent(run, stack)) {
            if (selection->hidden[run->stacks.nodes.items[stack].key])
                continue;
            const char *name = pk_run_text(run, pk_run_leaf(run, stack)->function);
            found |= strcmp(name, caller) == 0 && strcmp(below, callee) == 0;
            below = name;
        }
        sum += found ? selection->items.items[i].weight : 0;
    }
    return sum / selection->divisor;
}

static pk_weight weight_of(const struct pk_neighbours *neighbours, const char *name) {
    for (size_t i = 0; i < neighbours->rows.count; i++)
        if (strcmp(neighbours->rows.items[i].name, name) == 0)
            return neighbours->rows.items[i].weight;
    return 0;
}

static void check_callers(const struct pk_selection *selection, const struct pk_rollup *all, const struct pk_row *row) {
    struct pk_error err;
    struct pk_callers found;
    assert_ok(pk_callers_build(pk_one_side(selection), row->name, 0, &found, &err));
    assert_true(found.self == row->self && found.cum == row->cum);
    for (size_t i = 1; i < all->rows.count; i++) {
        const char *other = all->rows.items[i].name;
        assert_true(weight_of(&found.callers, other) == walk_calls(selection, other, row->name));
        assert_true(weight_of(&found.callees, other) == walk_calls(selection, row->name, other));
    }
    pk_callers_fini(&found);
}

static void callers_and_callees_equal_a_walk_of_every_stack(void **state) {
    (void)state;
    struct pk_error err;
    for (uint64_t seed = 1; seed <= SEEDS / 3; seed++) {
        struct pk_run *run = test_random_run(seed);
        struct pk_query query = query_for(seed, NULL);
        struct pk_selection selection;
        struct pk_rollup rollup;
        assert_ok(pk_select(run, &query, &selection, &err) && pk_rollup_build(&selection, NULL, &rollup, &err));
        for (size_t i = 1; i < rollup.rows.count; i++)
            if (rollup.rows.items[i].used && rollup.rows.items[i].name[0] == 'f')
                check_callers(&selection, &rollup, &rollup.rows.items[i]);
        pk_rollup_fini(&rollup);
        pk_selection_fini(&selection);
        pk_run_free(run);
    }
}

static void the_roots_of_an_inverted_tree_are_the_self_weights(void **state) {
    (void)state;
    struct pk_error err;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct pk_run *run = test_random_run(seed);
        struct pk_query query = query_for(seed, NULL);
        struct pk_selection selection;
        struct pk_calltree calltree;
        assert_ok(pk_select(run, &query, &selection, &err) &&
                  pk_calltree_build(&selection, NULL, NULL, &calltree, &err) &&
                  pk_calltree_invert(&calltree, seed % 4 ? 0 : selection.total / 10, &err));
        const pk_weight *cum = calltree.sides[PK_SIDE_NEW].cum;
        assert_true(cum[0] == selection.total);
        for (uint32_t node = 1; node < pk_tree_size(&calltree.tree); node++) {
            const char *name = pk_calltree_name(&calltree, node);
            if (!calltree.tree.nodes.items[node].parent && name[0] == 'f' &&
                cum[node] != walk_stacks(&selection, name).self / selection.divisor)
                fail_msg("seed %" PRIu64 ", node %s", seed, name);
        }
        pk_calltree_fini(&calltree);
        pk_selection_fini(&selection);
        pk_run_free(run);
    }
}

static void a_tree_built_inverted_is_the_one_turned_round(void **state) {
    (void)state;
    struct pk_error err;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct pk_run *run = test_random_run(seed);
        struct pk_query query = query_for(seed, NULL);
        struct pk_selection selection;
        struct pk_calltree turned, built;
        assert_ok(pk_select(run, &query, &selection, &err));
        pk_weight least = seed % 4 ? 0 : selection.total / 10;
        assert_ok(pk_calltree_build(&selection, NULL, NULL, &turned, &err) &&
                  pk_calltree_invert(&turned, least, &err) &&
                  pk_calltree_build_inverted(&selection, NULL, NULL, least, &built, &err));
        size_t size = pk_tree_size(&turned.tree);
        assert_int_equal(pk_tree_size(&built.tree), size);
        assert_memory_equal(built.tree.nodes.items, turned.tree.nodes.items, size * sizeof(struct pk_node));
        assert_memory_equal(built.called.items, turned.called.items, size * sizeof(bool));
        assert_memory_equal(built.sides->cum, turned.sides->cum, size * sizeof(pk_weight));
        pk_calltree_fini(&built);
        pk_calltree_fini(&turned);
        pk_selection_fini(&selection);
        pk_run_free(run);
    }
}

/* Stacks of equal weight, with names that are each other's beginnings and hold bytes on both sides of the semicolon. */
static struct pk_run *run_of_awkward_names(uint64_t seed, struct pk_strtab *spellings) {
    static const char *const names[] = {"a", "a b", "a;b", "ab", "b", ";", "a;", "é"};
    struct pk_error err;
    struct pk_run *run;
    uint32_t measure, sample, id;
    assert_ok(pk_run_new(PK_RUN_PARTS, &run, &err) && pk_run_begin_profile(run, "", "test", &err) &&
              pk_run_measure(run, "cpu", PK_UNIT_NS, PK_EXACT, &measure, &err));
    for (int i = 0; i < 200; i++) {
        struct pk_out spelling = {0};
        pk_stack_id stack = 0;
        for (uint32_t depth = 1 + test_below(&seed, 4); depth; depth--) {
            const char *name = names[test_below(&seed, PK_COUNT(names))];
            pk_out_printf(&spelling, "%s%s", stack ? ";" : "", name);
            assert_ok(pk_run_named_frame(run, pk_text_of(name), &id, &err) && pk_run_push(run, &stack, id, &err));
        }
        assert_ok(pk_strtab_intern(spellings, pk_out_text(&spelling), &id, &err) &&
                  pk_run_sample(run, stack, 0, &sample, &err) &&
                  pk_run_add(run, sample, measure, PK_WEIGHT_ONE, PK_NO_NOISE, &err));
        pk_out_fini(&spelling);
    }
    return run;
}

static void whole_stacks_are_merged_and_ordered_as_they_are_spelled(void **state) {
    (void)state;
    struct pk_error err;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct pk_strtab spellings = {0};
        struct pk_run *run = run_of_awkward_names(seed, &spellings);
        struct pk_selection selection;
        struct pk_top top;
        assert_ok(pk_select(run, &(struct pk_query){.group = "stack"}, &selection, &err) &&
                  pk_top_build(&selection, (struct pk_top_options){0}, &top, &err));
        bool ok = top.rows.count == spellings.texts.count;
        for (size_t i = 0; i < top.rows.count; i++) {
            const struct pk_row *row = &top.rows.items[i];
            ok &=
                pk_strtab_find(&spellings, pk_text_of(row->name)) &&
                (!i || row[-1].self > row->self || (row[-1].self == row->self && strcmp(row[-1].name, row->name) < 0));
        }
        if (!ok)
            fail_msg("seed %" PRIu64, seed);
        pk_top_fini(&top);
        assert_ok(pk_top_build(&selection, (struct pk_top_options){.limit = 3}, &top, &err));
        assert_int_equal(top.rollup.names.texts.count, 3);
        pk_top_fini(&top);
        pk_selection_fini(&selection);
        pk_strtab_fini(&spellings);
        pk_run_free(run);
    }
}

static void a_limit_shows_the_first_rows_of_the_whole_list(void **state) {
    (void)state;
    struct pk_error err;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct pk_strtab spellings = {0};
        struct pk_run *run = run_of_awkward_names(seed, &spellings);
        struct pk_selection selection;
        struct pk_top all, few;
        struct pk_top_options options = {.by_cum = seed % 2, .whole_numbers = seed % 3};
        assert_ok(pk_select(run, &(struct pk_query){.group = "stack"}, &selection, &err) &&
                  pk_top_build(&selection, options, &all, &err));
        options.limit = 1 + seed % 50;
        assert_ok(pk_top_build(&selection, options, &few, &err));
        assert_int_equal(few.shown, options.limit);
        pk_weight sum = 0;
        for (size_t i = 0; i < few.rows.count; i++) {
            sum += few.rows.items[i].self;
            if (i < few.shown)
                assert_string_equal(few.rows.items[i].name, all.rows.items[i].name);
        }
        assert_true(sum == selection.total);
        pk_top_fini(&all);
        pk_top_fini(&few);
        pk_selection_fini(&selection);
        pk_strtab_fini(&spellings);
        pk_run_free(run);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(self_weights_sum_to_the_total_under_every_grouping),
        cmocka_unit_test(rows_equal_a_walk_of_every_stack),
        cmocka_unit_test(whole_stacks_are_merged_and_ordered_as_they_are_spelled),
        cmocka_unit_test(a_limit_shows_the_first_rows_of_the_whole_list),
        cmocka_unit_test(callers_and_callees_equal_a_walk_of_every_stack),
        cmocka_unit_test(a_tree_built_inverted_is_the_one_turned_round),
        cmocka_unit_test(the_roots_of_an_inverted_tree_are_the_self_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
