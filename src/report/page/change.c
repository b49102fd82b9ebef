#include "report/page/change.h"

#include "report/diff/agree.h"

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

static bool build_tree(struct pk_change *change, bool inverted, const struct pk_flagged *flagged,
                       struct pk_error *err) {
    const struct pk_selection *sides = change->pair.sides;
    pk_weight now = pk_weight_abs(sides[PK_SIDE_NEW].total), before = pk_weight_abs(sides[PK_SIDE_BASE].total);
    pk_weight least = (now > before ? now : before) / PK_CHANGE_TREE_DETAIL;
    struct pk_change_tree *out = &change->trees[inverted];
    struct pk_diff_tree tree = {0};
    const struct pk_calltree *calltree = &tree.calltree;
    uint32_t *ids = NULL;
    bool ok = pk_diff_tree_build(&change->pair, inverted, least, &tree, err) &&
              pk_diff_tree_agree(&tree, inverted, flagged, err) &&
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
    struct pk_flagged flagged = {0};
    bool ok = pk_diff_pair_select(base, run, query, options, &out->pair, err) &&
              pk_diff_build(&out->pair, &out->diff, err) && pk_flagged_find(&out->diff, &flagged, err) &&
              build_tree(out, false, &flagged, err) && build_tree(out, true, &flagged, err);
    pk_flagged_fini(&flagged);
    return ok;
}

bool pk_change_keep_scaled(const struct pk_change *change, struct pk_page_options *options, struct pk_error *err) {
    const struct pk_selection *side = &change->pair.sides[PK_SIDE_NEW];
    if (!change->pair.options.normalize && !change->pair.options.per)
        return true;
    bool ok = pk_vec_push(&options->scaled, (struct pk_page_scaled){.measure = side->measure}, err);
    for (size_t i = 0; ok && i < side->items.count; i++) {
        const struct pk_item *item = &side->items.items[i];
        ok = pk_vec_push(&options->scaled.items[options->scaled.count - 1].entries,
                         ((struct pk_page_entry){item->weight, 0, item->sample.stack, item->sample.labels}), err);
    }
    return ok;
}

void pk_change_fini(struct pk_change *change) {
    for (size_t i = 0; i < PK_COUNT(change->trees); i++)
        pk_vec_free(&change->trees[i].nodes);
    pk_strtab_fini(&change->names);
    pk_diff_fini(&change->diff);
    pk_diff_pair_fini(&change->pair);
}
