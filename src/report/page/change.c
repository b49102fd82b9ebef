#include "report/page/change.h"

/* Sets `ids[node]` for the nodes that are heavy enough, and for their ancestors, in which growth can cancel out. */
static void mark_kept(const struct pk_calltree *calltree, pk_weight least, uint32_t *ids, bool *pruned) {
    for (uint32_t node = pk_tree_size(&calltree->tree) - 1; node > 0; node--) {
        for (size_t side = 0; side < 2; side++)
            ids[node] |= pk_weight_abs(calltree->sides[side].cum[node]) >= least;
        ids[calltree->tree.nodes.items[node].parent] |= ids[node];
        *pruned |= !ids[node];
    }
    ids[0] = 1;
}

static bool build_tree(struct pk_change *change, bool inverted, struct pk_error *err) {
    const struct pk_selection *sides = change->pair.sides;
    pk_weight now = pk_weight_abs(sides[PK_SIDE_NEW].total), before = pk_weight_abs(sides[PK_SIDE_BASE].total);
    pk_weight least = (now > before ? now : before) / PK_CHANGE_TREE_DETAIL;
    struct pk_change_tree *out = &change->trees[inverted];
    struct pk_diff_tree tree = {0};
    const struct pk_calltree *calltree = &tree.calltree;
    uint32_t *ids = NULL;
    bool ok = pk_diff_tree_build(&change->pair, inverted, least, &tree, err) &&
              pk_array_new(ids, pk_tree_size(&calltree->tree), err);
    if (ok)
        mark_kept(calltree, least, ids, &out->pruned);
    for (uint32_t node = 0; ok && node < pk_tree_size(&calltree->tree); node++) {
        if (!ids[node])
            continue;
        ids[node] = (uint32_t)out->nodes.count;
        struct pk_change_node kept = {.parent = ids[calltree->tree.nodes.items[node].parent],
                                      .cum = {calltree->sides[0].cum[node], calltree->sides[1].cum[node]},
                                      .change = tree.changes[node]};
        ok = pk_strtab_intern(&change->names, pk_text_of(pk_calltree_name(calltree, node)), &kept.key, err) &&
             pk_vec_push(&out->nodes, kept, err);
    }
    out->tested = tree.tested;
    free(ids);
    pk_diff_tree_fini(&tree);
    return ok;
}

bool pk_change_build(struct pk_run *base, struct pk_run *run, const struct pk_query *query,
                     const struct pk_diff_options *options, struct pk_change *out, struct pk_error *err) {
    *out = (struct pk_change){0};
    return pk_diff_pair_select(base, run, query, options, &out->pair, err) &&
           pk_diff_build(&out->pair, &out->diff, err) && build_tree(out, false, err) && build_tree(out, true, err);
}

void pk_change_fini(struct pk_change *change) {
    for (size_t i = 0; i < PK_COUNT(change->trees); i++)
        pk_vec_free(&change->trees[i].nodes);
    pk_strtab_fini(&change->names);
    pk_diff_fini(&change->diff);
    pk_diff_pair_fini(&change->pair);
}
