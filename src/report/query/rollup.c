#include "report/query/rollup.h"

/* What a node and its subtree weigh. */
struct sum {
    pk_weight weight;
    struct pk_noise noise;
};

static void add_sum(struct sum *sum, struct sum more) {
    sum->weight += more.weight;
    pk_noise_add(&sum->noise, more.noise);
}

static bool add_self(struct pk_rollup *rollup, const struct pk_selection *selection, size_t index, uint32_t key,
                     struct pk_error *err) {
    if (!pk_vec_extend(&rollup->rows, (size_t)key + 1, err))
        return false;
    struct pk_row *row = &rollup->rows.items[key];
    row->self += selection->items.items[index].weight;
    pk_noise_add(&row->self_noise, selection->items.items[index].noise);
    rollup->item_rows[index] = key;
    return true;
}

static void add_cum(struct pk_row *row, pk_weight weight, struct pk_noise noise) {
    row->cum += weight;
    pk_noise_add(&row->cum_noise, noise);
    row->used = true;
}

/* Adds to each row the subtrees of the nodes that `node_rows` gives it. An item starts at `item_nodes[i]`, or at its
 * stack if that is NULL. Only nodes where items start or paths meet get a sum; the others borrow one from below. */
static bool add_subtrees(struct pk_rollup *rollup, const struct pk_selection *selection, const struct pk_tree *tree,
                         const uint32_t *item_nodes, const uint32_t *node_rows, struct pk_error *err) {
    uint32_t *slots = NULL, used = 0;
    struct sum *sums = NULL, *cums = NULL; /* `cums` and `reached` stand for the rows, and fit the cache better */
    bool *reached = NULL;
    bool ok = pk_array_new(slots, tree->nodes.count, err) && pk_array_new(sums, selection->items.count + 1, err) &&
              pk_array_new(cums, rollup->rows.count, err) && pk_array_new(reached, rollup->rows.count, err);
    for (size_t i = 0; ok && i < selection->items.count; i++) {
        const struct pk_item *item = &selection->items.items[i];
        uint32_t *slot = &slots[item_nodes ? item_nodes[i] : item->sample.stack];
        if (!*slot)
            *slot = ++used;
        add_sum(&sums[*slot], (struct sum){item->weight, item->noise});
    }
    for (uint32_t node = pk_tree_size(tree) - 1; ok && node > 0; node--) {
        if (!slots[node])
            continue;
        struct sum sum = sums[slots[node]];
        add_sum(&cums[node_rows[node]], sum);
        reached[node_rows[node]] = true;
        uint32_t *above = &slots[tree->nodes.items[node].parent];
        if (*above)
            add_sum(&sums[*above], sum);
        else
            *above = slots[node];
    }
    for (size_t row = 0; ok && row < rollup->rows.count; row++)
        if (reached[row])
            add_cum(&rollup->rows.items[row], cums[row].weight, cums[row].noise);
    free(cums);
    free(reached);
    free(slots);
    free(sums);
    return ok;
}

static bool roll_up_frames(struct pk_rollup *rollup, const struct pk_selection *selection,
                           const struct pk_grouping *grouping, struct pk_error *err) {
    const struct pk_tree *stacks = &selection->run->stacks;
    uint32_t keys = pk_strtab_size(&rollup->names), *outermost = NULL;
    bool ok = pk_vec_extend(&rollup->rows, keys, err) &&
              pk_tree_outermost(stacks, grouping->frame_keys, keys, &outermost, err) &&
              add_subtrees(rollup, selection, stacks, NULL, outermost, err);
    /* The same array now gets each stack's innermost visible frame, if that is not always its own. */
    uint32_t *innermost = outermost;
    bool hides_any = false;
    for (size_t frame = 1; frame < selection->run->frames.count; frame++)
        hides_any |= !grouping->frame_keys[frame];
    for (uint32_t id = 1; ok && hides_any && id < stacks->nodes.count; id++) {
        uint32_t key = grouping->frame_keys[stacks->nodes.items[id].key];
        innermost[id] = key ? key : innermost[stacks->nodes.items[id].parent];
    }
    for (size_t i = 0; ok && i < selection->items.count; i++) {
        const struct pk_item *item = &selection->items.items[i];
        pk_stack_id stack = item->sample.stack;
        uint32_t key = hides_any || !stack ? innermost[stack] : grouping->frame_keys[stacks->nodes.items[stack].key];
        if (!key)
            add_cum(&rollup->rows.items[grouping->no_frames], item->weight, item->noise);
        ok = add_self(rollup, selection, i, key ? key : grouping->no_frames, err);
    }
    free(outermost);
    return ok;
}

static bool roll_up_labels(struct pk_rollup *rollup, const struct pk_selection *selection,
                           const struct pk_grouping *grouping, struct pk_error *err) {
    for (size_t i = 0; i < selection->items.count; i++) {
        const struct pk_item *item = &selection->items.items[i];
        uint32_t key = grouping->label_keys[item->sample.labels];
        if (!add_self(rollup, selection, i, key, err))
            return false;
        add_cum(&rollup->rows.items[key], item->weight, item->noise);
    }
    return true;
}

/* Frames combined with labels: a row's items are no subtree, so each stack is walked. */
static bool roll_up_pairs(struct pk_rollup *rollup, const struct pk_selection *selection, struct pk_grouping *grouping,
                          struct pk_error *err) {
    const struct pk_node *stacks = selection->run->stacks.nodes.items;
    size_t *counted; /* by frame key: one more than the last item that it counted in */
    bool ok = pk_array_new(counted, pk_strtab_size(&rollup->names), err);
    for (size_t i = 0; ok && i < selection->items.count; i++) {
        const struct pk_item *item = &selection->items.items[i];
        uint32_t key = 0;
        for (pk_stack_id stack = item->sample.stack; ok && (stack || !key); stack = stacks[stack].parent) {
            uint32_t frame_key = stack ? grouping->frame_keys[stacks[stack].key] : grouping->no_frames;
            if (!frame_key || counted[frame_key] == i + 1)
                continue;
            counted[frame_key] = i + 1;
            bool is_leaf = !key;
            ok = pk_grouping_key(grouping, frame_key, item->sample.labels, &rollup->names, &key, err) &&
                 pk_vec_extend(&rollup->rows, (size_t)key + 1, err) &&
                 (!is_leaf || add_self(rollup, selection, i, key, err));
            if (ok)
                add_cum(&rollup->rows.items[key], item->weight, item->noise);
        }
    }
    free(counted);
    return ok;
}

/* Gives a row to each path at which an item ends, and turns `nodes`, by node of the call tree, from paths into rows. */
static bool add_path_rows(struct pk_rollup *rollup, const struct pk_calltree *calltree, uint32_t *nodes,
                          struct pk_error *err) {
    const struct pk_calltree_side *side = &calltree->sides[PK_SIDE_NEW];
    uint32_t *path_rows = NULL, *ranks = NULL, paths = pk_tree_size(&rollup->paths.tree);
    bool ok = pk_array_new(ranks, paths, err) && pk_paths_rank(&rollup->paths, ranks, err) &&
              pk_array_new(path_rows, paths, err) && pk_vec_extend(&rollup->rows, 1, err);
    for (size_t i = 0; ok && i < side->selection->items.count; i++) {
        uint32_t path = nodes[side->item_nodes[i]];
        if (!path_rows[path]) {
            path_rows[path] = (uint32_t)rollup->rows.count;
            ok = pk_vec_push(&rollup->rows, ((struct pk_row){.path = path, .rank = ranks[path]}), err);
        }
        ok = ok && add_self(rollup, side->selection, i, path_rows[path], err);
    }
    for (uint32_t node = 0; ok && node < pk_tree_size(&calltree->tree); node++)
        nodes[node] = path_rows[nodes[node]];
    free(path_rows);
    free(ranks);
    return ok;
}

static bool roll_up_stacks(struct pk_rollup *rollup, const struct pk_selection *selection, pk_rename_fn *rename,
                           struct pk_error *err) {
    struct pk_calltree calltree;
    uint32_t *nodes = NULL;
    pk_strtab_fini(&rollup->names); /* those of the frames, which are no rows */
    bool ok = pk_calltree_build(selection, NULL, rename, &calltree, err) &&
              pk_array_new(nodes, calltree.tree.nodes.count, err) &&
              pk_paths_build(&calltree, nodes, &rollup->paths, err) && add_path_rows(rollup, &calltree, nodes, err) &&
              add_subtrees(rollup, selection, &calltree.tree, calltree.sides[PK_SIDE_NEW].item_nodes, nodes, err);
    free(nodes);
    pk_calltree_fini(&calltree);
    return ok;
}

static bool roll_up(struct pk_rollup *rollup, const struct pk_selection *selection, struct pk_grouping *grouping,
                    pk_rename_fn *rename, struct pk_error *err) {
    if (grouping->by_frame == PK_BY_STACK)
        return roll_up_stacks(rollup, selection, rename, err);
    if (!grouping->by_frame)
        return roll_up_labels(rollup, selection, grouping, err);
    return grouping->by_label ? roll_up_pairs(rollup, selection, grouping, err)
                              : roll_up_frames(rollup, selection, grouping, err);
}

/* Gives the rows the cumulative weights, undivided, of files that hold calls. `frame_keys` leads to the rows. */
static void take_exact_cums(const struct pk_selection *selection, const uint32_t *frame_keys, struct pk_row *rows) {
    const struct pk_call_figures *calls = &selection->calls;
    for (size_t i = 0; i < calls->list.count && calls->has_cums; i++)
        rows[frame_keys[calls->list.items[i].callee]].cum = 0;
    for (size_t i = 0; i < calls->list.count && calls->has_cums; i++) {
        struct pk_call_figure figure = calls->list.items[i];
        struct pk_row *row = &rows[frame_keys[figure.callee]];
        row->cum += figure.caller ? 0 : figure.weight;
        row->used = true;
    }
}

static bool weigh(const struct pk_selection *selection, pk_rename_fn *rename, struct pk_rollup *out,
                  struct pk_error *err) {
    *out = (struct pk_rollup){0};
    struct pk_grouping grouping;
    bool ok =
        pk_grouping_init(&grouping, selection->run, selection->group, selection->hidden, rename, &out->names, err) &&
        pk_array_new(out->item_rows, selection->items.count, err) && roll_up(out, selection, &grouping, rename, err) &&
        pk_vec_extend(&out->rows, pk_strtab_size(&out->names), err);
    if (ok)
        take_exact_cums(selection, grouping.frame_keys, out->rows.items);
    out->has_frames = grouping.by_frame != PK_BY_NO_FRAME;
    pk_grouping_fini(&grouping);
    if (!ok)
        return false;
    /* Row 0 took the frames that count nowhere. */
    out->rows.items[0] = (struct pk_row){0};
    for (uint32_t id = 0; id < out->rows.count; id++) {
        struct pk_row *row = &out->rows.items[id];
        row->name = row->path ? NULL : pk_strtab_get(&out->names, id);
        row->self = pk_selection_mean(selection, row->self);
        row->cum = pk_selection_mean(selection, row->cum);
        row->self_noise = pk_selection_mean_noise(selection, row->self_noise);
        row->cum_noise = pk_selection_mean_noise(selection, row->cum_noise);
    }
    return true;
}

bool pk_rollup_weigh(const struct pk_selection *selection, struct pk_rollup *out, struct pk_error *err) {
    return weigh(selection, NULL, out, err);
}

bool pk_rollup_name(struct pk_rollup *rollup, struct pk_row *row, struct pk_error *err) {
    if (row->name)
        return true;
    struct pk_out name = {0};
    uint32_t id = 0;
    pk_path_write(&name, &rollup->paths.tree, &rollup->paths.pieces, row->path);
    struct pk_text text = pk_out_text(&name);
    bool ok = pk_out_flush(&name, err) && pk_strtab_intern(&rollup->names, text, &id, err);
    row->name = pk_strtab_get(&rollup->names, id);
    pk_out_fini(&name);
    return ok;
}

/* No two rows are spelled alike, so naming them in order gives each name the id of its row. */
bool pk_rollup_build(const struct pk_selection *selection, pk_rename_fn *rename, struct pk_rollup *out,
                     struct pk_error *err) {
    bool ok = weigh(selection, rename, out, err);
    for (size_t id = 0; ok && id < out->rows.count; id++)
        ok = pk_rollup_name(out, &out->rows.items[id], err);
    return ok;
}

static int order_by_name(const struct pk_row *a, const struct pk_row *b) {
    return a->path || b->path ? PK_ORDER(a->rank, b->rank) : strcmp(a->name, b->name);
}

int pk_row_order_by_self(const void *left, const void *right) {
    const struct pk_row *a = left, *b = right;
    return a->self != b->self ? PK_ORDER(b->self, a->self) : order_by_name(a, b);
}

int pk_row_order_by_cum(const void *left, const void *right) {
    const struct pk_row *a = left, *b = right;
    return a->cum != b->cum ? PK_ORDER(b->cum, a->cum) : order_by_name(a, b);
}

void pk_rollup_fini(struct pk_rollup *rollup) {
    pk_paths_fini(&rollup->paths);
    pk_strtab_fini(&rollup->names);
    pk_vec_free(&rollup->rows);
    free(rollup->item_rows);
    rollup->item_rows = NULL;
}
