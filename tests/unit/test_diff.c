/* Properties of the diff of any two runs. */
#include "support/check.h"
#include "support/random_run.h"

#include "report/diff/diff.h"
#include "report/diff/tree.h"

#include <math.h>

struct compared {
    struct pk_diff_pair pair;
    struct pk_diff diff;
};

static void compare(struct pk_run *base, struct pk_run *new, const struct pk_query *query, struct compared *out) {
    struct pk_error err;
    struct pk_diff_options options = {.fail_over = "5%", .each_row = true};
    assert_ok(pk_diff_pair_select(base, new, query, &options, &out->pair, &err));
    assert_ok(pk_diff_build(&out->pair, &out->diff, &err));
}

static void release(struct compared *compared) {
    pk_diff_fini(&compared->diff);
    pk_diff_pair_fini(&compared->pair);
}

static bool holds(struct pk_interval interval, pk_weight delta) {
    return isnan(interval.low) || (interval.low <= pk_weight_real(delta) && pk_weight_real(delta) <= interval.high);
}

static bool rows_add_up(const struct pk_diff *diff) {
    pk_weight sum = 0;
    bool ok = holds(diff->interval, diff->delta);
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct pk_diff_row *row = &diff->rows.items[i];
        sum += pk_diff_delta(row->self);
        ok &= holds(row->cum_interval, pk_diff_delta(row->cum));
        ok &= holds(row->interval, pk_diff_delta(row->self)) && (!i || pk_diff_row_order(row - 1, row) < 0);
        ok &= !(row->interval.low < -pk_weight_real(row->self[PK_SIDE_BASE]));
        ok &= pk_weight_abs(row->moved) <= pk_weight_abs(pk_diff_delta(row->self)) + PK_WEIGHT_ONE;
    }
    return ok && pk_weight_abs(sum - diff->delta) < PK_WEIGHT_ONE / 1000;
}

/* A low end mirrors the other high end, down to minus the base. */
static bool mirrors(const struct pk_diff *forth, const struct pk_diff *back) {
    double width = forth->interval.high - forth->interval.low;
    double low = fmax(-back->interval.high, -pk_weight_real(forth->pair->sides[PK_SIDE_BASE].total));
    /* Which lines are taken for the same depends on the direction. */
    bool by_line = strcmp(forth->pair->sides[0].group, "line") == 0;
    return forth->delta == -back->delta && (by_line || forth->rows.count == back->rows.count) &&
           (isnan(width) ? isnan(back->interval.low) : fabs(forth->interval.low - low) <= 1e-6 * width);
}

static void rows_add_up_and_swapping_the_runs_mirrors_the_result(void **state) {
    (void)state;
    static const char *const groups[] = {"function", "line", "stack", "label:zone", "function,thread"};
    for (uint64_t seed = 1; seed <= 300; seed++) {
        struct pk_error err;
        struct pk_run *a = test_random_run(seed), *b = test_random_run(seed + 1000);
        struct pk_query query = {.by = seed % 2 ? "cpu" : "bytes", .group = groups[seed % PK_COUNT(groups)]};
        struct compared forth, back, same;
        compare(a, b, &query, &forth);
        compare(b, a, &query, &back);
        compare(a, a, &query, &same);
        struct pk_diff_tree tree;
        assert_ok(pk_diff_tree_build(&forth.pair, seed % 3 == 0, 0, &tree, &err));
        if (!rows_add_up(&forth.diff) || !mirrors(&forth.diff, &back.diff) || same.diff.gate != PK_GATE_PASSED)
            fail_msg("seed %d", (int)seed);
        pk_diff_tree_fini(&tree);
        release(&forth);
        release(&back);
        release(&same);
        pk_run_free(a);
        pk_run_free(b);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(rows_add_up_and_swapping_the_runs_mirrors_the_result)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
