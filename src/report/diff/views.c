#include "report/diff/views.h"

#include "report/diff/agree.h"
#include "report/diff/tally.h"
#include "report/diff/tree.h"

/* A weight of both sides, and where to say what its change amounts to. */
struct test {
    uint32_t row; /* as in the row_items */
    pk_weight new, base;
    enum pk_node_change *change;
};

typedef PK_VEC(struct test) test_list;

static bool add_test(test_list *tests, uint32_t row, pk_weight new, pk_weight base, enum pk_node_change *change,
                     struct pk_error *err) {
    return pk_vec_push(tests, ((struct test){row, new, base, change}), err);
}

static bool run_tests(const struct pk_diff_pair *pair, const test_list *tests, const pk_row_items *row_items,
                      struct pk_error *err) {
    if (pair->model.unknown)
        return true;
    struct pk_map places = {0};
    struct pk_diff_tally *tallies = NULL;
    bool ok = pk_array_new(tallies, tests->count + 1, err);
    for (size_t i = 0; ok && i < tests->count; i++)
        ok = pk_map_set(&places, tests->items[i].row, (uint32_t)i + 1, err);
    for (size_t i = 0; ok && i < row_items->count; i++)
        row_items->items[i].row = pk_map_get(&places, row_items->items[i].row);
    ok = ok && pk_diff_tally_row_items(pair, row_items, tallies, tests->count + 1, err);
    /* Capped intervals may miss twice as often as they are asked to. */
    struct pk_family family = {.model = &pair->model, .alpha = pk_diff_pair_alpha(pair) / 2};
    for (size_t i = 0; ok && i < tests->count; i++) {
        /* A file that holds calls has figures that its estimated stacks do not add up to. */
        tallies[i + 1].mean[PK_SIDE_NEW] = pk_weight_real(tests->items[i].new);
        tallies[i + 1].mean[PK_SIDE_BASE] = pk_weight_real(tests->items[i].base);
        pk_family_enrol(&family, &tallies[i + 1]);
    }
    for (size_t i = 0; ok && i < tests->count; i++)
        *tests->items[i].change = pk_change_within(pk_family_capped_interval(&family, &tallies[i + 1]));
    pk_map_fini(&places);
    free(tallies);
    return ok;
}

static struct pk_sides both_sides(const struct pk_diff_pair *pair, pk_row_items *row_items) {
    return (struct pk_sides){pair->sides, 2, pk_diff_rename, pair->model.unknown ? NULL : row_items};
}

bool pk_diff_outline(const struct pk_diff *diff, struct pk_outline_options options, struct pk_outline *out,
                     struct pk_error *err) {
    const struct pk_diff_pair *pair = diff->pair;
    struct pk_diff_tree tree;
    struct pk_flagged flagged = {0};
    bool ok =
        pk_diff_tree_build(pair, options.inverted, pk_outline_least(&pair->sides[PK_SIDE_NEW], options), &tree, err) &&
        pk_flagged_find(diff, &flagged, err) && pk_diff_tree_agree(&tree, options.inverted, &flagged, err);
    *out = (struct pk_outline){.calltree = tree.calltree};
    tree.calltree = (struct pk_calltree){0};
    ok = ok && pk_outline_choose_lines(out, tree.tested ? tree.changes : NULL, options, err);
    pk_flagged_fini(&flagged);
    pk_diff_tree_fini(&tree);
    return ok;
}

static bool add_neighbour_tests(test_list *tests, const struct pk_neighbours *neighbours, struct pk_error *err) {
    for (size_t i = 0; i < neighbours->rows.count; i++) {
        struct pk_neighbour *row = &neighbours->rows.items[i];
        if (!add_test(tests, row->id, row->weight, row->base.cum, &row->base.change, err))
            return false;
    }
    return true;
}

bool pk_diff_callers(const struct pk_diff_pair *pair, const char *function, uint64_t limit, struct pk_callers *out,
                     struct pk_error *err) {
    pk_row_items row_items = {0};
    test_list tests = {0};
    bool ok = pk_callers_build(both_sides(pair, &row_items), function, limit, out, err) &&
              add_test(&tests, PK_CALLERS_CUM, out->cum, out->base.cum, &out->base.change, err) &&
              add_test(&tests, PK_CALLERS_SELF, out->self, out->base.self, &out->self_change, err) &&
              add_neighbour_tests(&tests, &out->callers, err) && add_neighbour_tests(&tests, &out->callees, err) &&
              run_tests(pair, &tests, &row_items, err);
    pk_vec_free(&tests);
    pk_vec_free(&row_items);
    return ok;
}

bool pk_diff_annotation(const struct pk_diff_pair *pair, const char *function, struct pk_annotation *out,
                        struct pk_error *err) {
    pk_row_items row_items = {0};
    test_list tests = {0};
    bool ok = pk_annotation_build(both_sides(pair, &row_items), function, out, err) &&
              add_test(&tests, 0, out->cum, out->base.cum, &out->base.change, err);
    for (size_t i = 0; ok && i < out->lines.count; i++) {
        struct pk_annotated_line *line = &out->lines.items[i];
        ok = add_test(&tests, line->id, line->cum, line->base.cum, &line->base.change, err);
    }
    ok = ok && run_tests(pair, &tests, &row_items, err);
    pk_vec_free(&tests);
    pk_vec_free(&row_items);
    return ok;
}
