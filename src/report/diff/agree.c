#include "report/diff/agree.h"

#define MOST 0.75

static double if_flagged(enum pk_verdict verdict, pk_weight delta) {
    return pk_verdict_is_change(verdict) ? pk_weight_real(delta) : 0;
}

static bool add_row(struct pk_flagged *out, const char *name, struct pk_flagged_row row, struct pk_error *err) {
    uint32_t id;
    return (row.self == 0 && row.cum == 0) || (pk_strtab_intern(&out->names, pk_text_of(name), &id, err) &&
                                               (id <= out->rows.count || pk_vec_push(&out->rows, row, err)));
}

bool pk_flagged_find(const struct pk_diff *diff, struct pk_flagged *out, struct pk_error *err) {
    /* Under --normalize, the verdict is about the rows. */
    out->total = diff->pair->options.normalize ? 0 : if_flagged(diff->verdict, diff->delta);
    const struct pk_diff_row *cause = &diff->cause;
    bool ok = !cause->name || add_row(out, cause->name,
                                      (struct pk_flagged_row){if_flagged(cause->verdict, pk_diff_delta(cause->self)),
                                                              pk_weight_real(pk_diff_delta(cause->cum))},
                                      err);
    for (size_t i = 0; ok && i < diff->rows.count; i++) {
        const struct pk_diff_row *row = &diff->rows.items[i];
        struct pk_flagged_row changes = {if_flagged(row->verdict, pk_diff_delta(row->self)),
                                         if_flagged(row->cum_verdict, pk_diff_delta(row->cum))};
        ok = row->path || add_row(out, row->name, changes, err);
    }
    return ok;
}

void pk_flagged_fini(struct pk_flagged *flagged) {
    pk_strtab_fini(&flagged->names);
    pk_vec_free(&flagged->rows);
}

static bool has_most(double part, double whole) {
    return whole != 0 && part / whole >= MOST;
}

bool pk_diff_tree_agree(struct pk_diff_tree *tree, bool inverted, const struct pk_flagged *flagged,
                        struct pk_error *err) {
    const struct pk_calltree *calltree = &tree->calltree;
    double *carried = NULL; /* by node: the flagged change that it has most of, or 0 */
    uint32_t *rows = NULL;  /* by key */
    bool ok = pk_array_new(carried, pk_tree_size(&calltree->tree), err) &&
              pk_array_new(rows, pk_strtab_size(&calltree->names), err);
    for (uint32_t key = 1; ok && flagged->rows.count && key < pk_strtab_size(&calltree->names); key++)
        rows[key] = pk_strtab_find(&flagged->names, pk_strtab_text(&calltree->names, key));
    for (uint32_t node = 0; ok && node < pk_tree_size(&calltree->tree); node++) {
        struct pk_node at = calltree->tree.nodes.items[node];
        double delta = pk_weight_real(calltree->sides[PK_SIDE_NEW].cum[node] - calltree->sides[PK_SIDE_BASE].cum[node]);
        struct pk_flagged_row row = rows[at.key] ? flagged->rows.items[rows[at.key] - 1] : (struct pk_flagged_row){0};
        double own = !node ? flagged->total : !inverted ? row.cum : at.parent ? 0 : row.self;
        carried[node] = has_most(delta, own) ? own : has_most(delta, carried[at.parent]) ? carried[at.parent] : 0;
        if (carried[node] != 0 && tree->changes[node] == PK_NODE_NOISE)
            tree->changes[node] = delta > 0 ? PK_NODE_GREW : PK_NODE_SHRANK;
    }
    free(carried);
    free(rows);
    return ok;
}
