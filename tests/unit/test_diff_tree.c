#include "support/check.h"

#include "report/diff/tree.h"

struct stack {
    const char *frames; /* one letter each, from the root */
    uint64_t ticks;
};

/* `stacks` ends with an empty one. Sampled runs get three equal repeats. */
static struct pk_run *make_run(const struct stack *stacks, enum pk_accuracy accuracy) {
    struct pk_error err;
    struct pk_run *run;
    assert_ok(pk_run_new(PK_RUN_REPEATS, &run, &err));
    for (int repeat = 0; repeat < (accuracy == PK_SAMPLED ? 3 : 1); repeat++) {
        uint32_t measure, sample;
        assert_ok(pk_run_begin_profile(run, "test", "test", &err));
        assert_ok(pk_run_measure(run, "bytes", PK_UNIT_BYTES, accuracy, &measure, &err));
        for (const struct stack *at = stacks; at->frames; at++) {
            pk_stack_id stack = 0;
            pk_frame_id frame;
            for (const char *letter = at->frames; *letter; letter++)
                assert_ok(pk_run_named_frame(run, (struct pk_text){letter, 1}, &frame, &err) &&
                          pk_run_push(run, &stack, frame, &err));
            pk_weight weight = pk_weight_of_unsigned(at->ticks);
            struct pk_noise noise = accuracy == PK_SAMPLED ? pk_noise_of_ticks(at->ticks, weight) : PK_NO_NOISE;
            assert_ok(pk_run_sample(run, stack, 0, &sample, &err) &&
                      pk_run_add(run, sample, measure, weight, noise, &err));
        }
    }
    return run;
}

static uint32_t find_node(const struct pk_calltree *calltree, const char *path) {
    uint32_t found = 0;
    for (uint32_t node = 1; *path && node < pk_tree_size(&calltree->tree); node++) {
        if (calltree->tree.nodes.items[node].parent == found && *pk_calltree_name(calltree, node) == *path) {
            found = node;
            path++;
        }
    }
    require(!*path);
    return found;
}

/* `expected` ends with NULL. Each is a mark (noise '.', moved '>', grew '+', shrank '-') and a path. */
static void assert_changes(const struct stack *base, const struct stack *new, enum pk_accuracy accuracy, bool inverted,
                           const char *const *expected) {
    struct pk_error err;
    struct pk_run *base_run = make_run(base, accuracy), *new_run = make_run(new, accuracy);
    struct pk_diff_pair pair;
    struct pk_diff_tree tree;
    assert_ok(pk_diff_pair_select(base_run, new_run, &(struct pk_query){0}, &(struct pk_diff_options){0}, &pair, &err));
    assert_ok(pk_diff_tree_build(&pair, inverted, 0, &tree, &err));
    assert_int_equal(tree.tested, accuracy != PK_UNKNOWN);
    for (; *expected; expected++) {
        char mark = ".>+-"[tree.changes[find_node(&tree.calltree, *expected + 1)]];
        if (mark != **expected)
            fail_msg("expected %s, found %c", *expected, mark);
    }
    pk_diff_tree_fini(&tree);
    pk_diff_pair_fini(&pair);
    pk_run_free(base_run);
    pk_run_free(new_run);
}

static const struct stack before[] = {{"ma", 1000}, {"mb", 1000}, {"mc", 500}, {"md", 2}, {0}};
static const struct stack after[] = {{"ma", 2000}, {"mb", 1010}, {"me", 1}, {0}};

static void only_changes_beyond_the_noise_count(void **state) {
    (void)state;
    assert_changes(before, after, PK_SAMPLED, false,
                   (const char *[]){"+", "+m", "+ma", ".mb", "-mc", ".md", ".me", NULL});
    assert_changes(before, after, PK_SAMPLED, true, (const char *[]){"+a", "+am", ".b", "-cm", NULL});
}

static void every_change_counts_if_exact_or_untested(void **state) {
    (void)state;
    const char *const expected[] = {"+ma", "+mb", "-mc", "-md", "+me", NULL};
    assert_changes(before, after, PK_EXACT, false, expected);
    assert_changes(before, after, PK_UNKNOWN, false, expected);
}

static void inlining_only_moves_weight(void **state) {
    (void)state;
    const struct stack calls[] = {{"mf", 100}, {"mfg", 300}, {"mfgh", 900}, {"mx", 10}, {0}};
    const struct stack inlined[] = {{"mf", 400}, {"mfh", 900}, {"mx", 50}, {"myh", 70}, {0}};
    assert_changes(calls, inlined, PK_EXACT, false,
                   (const char *[]){".mf", ">mfg", ">mfgh", ">mfh", "+mx", "+my", NULL});
    assert_changes(calls, inlined, PK_EXACT, true, (const char *[]){">f", ">g", "+x", NULL});
}

static void work_that_changes_callers_is_shown_at_both(void **state) {
    (void)state;
    const struct stack first[] = {{"maw", 900}, {"mbw", 100}, {0}}, second[] = {{"maw", 100}, {"mbw", 900}, {0}};
    assert_changes(first, second, PK_EXACT, false, (const char *[]){".m", "-ma", "-maw", "+mb", "+mbw", NULL});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_changes_beyond_the_noise_count),
        cmocka_unit_test(every_change_counts_if_exact_or_untested),
        cmocka_unit_test(inlining_only_moves_weight),
        cmocka_unit_test(work_that_changes_callers_is_shown_at_both),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
