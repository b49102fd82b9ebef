#include "report/stacks/calltree.h"

#include "model/totals.h"

/* Inverting takes a step for each frame of each stack: billions, for a recursion that was sampled at every depth. */
enum { LEVELS_ALWAYS_CLIMBED = 1000, MOST_STEPS = 1 << 24 };
enum { CLIMBERS_AHEAD = 16 };

struct merger {
    struct pk_calltree *calltree;
    const struct pk_run *run;
    struct pk_grouping grouping;
    bool merges_nothing; /* every stack becomes a node of its own, so none has to be looked for */
    /* By stack: the node that it became beneath `roots[stack]`, or beneath node 0 if `roots` is NULL. */
    uint32_t *nodes, *roots;
    PK_VEC(pk_stack_id) path;
};

static bool is_called(const struct pk_grouping *grouping, const struct pk_frame *frame) {
    return grouping->by_frame >= PK_BY_FILE || !frame->inlined;
}

static bool descend(struct pk_calltree *calltree, uint32_t *node, uint32_t key, bool called, struct pk_error *err) {
    if (!pk_tree_child(&calltree->tree, node, key, err))
        return false;
    if (*node == calltree->called.count)
        return pk_vec_push(&calltree->called, called, err);
    calltree->called.items[*node] |= called;
    return true;
}

/* Climbs to the part of the stack that is in the tree already, and adds the rest. */
static bool add_stack(struct merger *merger, pk_stack_id stack, uint32_t root, uint32_t *node, struct pk_error *err) {
    const struct pk_node *stacks = merger->run->stacks.nodes.items;
    merger->path.count = 0;
    for (; stack && (!merger->nodes[stack] || (merger->roots && merger->roots[stack] != root));
         stack = stacks[stack].parent)
        if (!pk_vec_push(&merger->path, stack, err))
            return false;
    *node = stack ? merger->nodes[stack] : root;
    for (size_t i = merger->path.count; i-- > 0;) {
        stack = merger->path.items[i];
        pk_frame_id frame = stacks[stack].key;
        uint32_t key = merger->grouping.frame_keys[frame];
        bool called = is_called(&merger->grouping, &merger->run->frames.items[frame]);
        if (merger->merges_nothing) {
            if (!pk_tree_append(&merger->calltree->tree, node, key, err) ||
                !pk_vec_push(&merger->calltree->called, called, err))
                return false;
        } else if (key && !descend(merger->calltree, node, key, called, err)) {
            return false;
        }
        merger->nodes[stack] = *node;
        if (merger->roots)
            merger->roots[stack] = root;
    }
    return true;
}

static bool add_item(struct merger *merger, struct pk_sample sample, uint32_t *node, struct pk_error *err) {
    const struct pk_grouping *grouping = &merger->grouping;
    struct pk_calltree *calltree = merger->calltree;
    uint32_t root = 0, label = grouping->label_keys[sample.labels];
    return (!grouping->labels_first || descend(calltree, &root, label, true, err)) &&
           add_stack(merger, sample.stack, root, node, err) &&
           (*node != root || descend(calltree, node, grouping->no_frames, true, err)) &&
           (!grouping->by_label || grouping->labels_first || descend(calltree, node, label, true, err));
}

static bool describe_keys(struct merger *merger, struct pk_error *err) {
    struct pk_calltree *calltree = merger->calltree;
    size_t keys = pk_strtab_size(&calltree->names);
    if (!pk_vec_extend(&calltree->frames, keys, err) || !pk_vec_extend(&calltree->runs, keys, err))
        return false;
    merger->merges_nothing = pk_tree_size(&calltree->tree) == 1 && !merger->grouping.by_label;
    for (size_t id = 1; id < merger->run->frames.count; id++) {
        uint32_t key = merger->grouping.frame_keys[id];
        if (key && !calltree->frames.items[key]) {
            calltree->frames.items[key] = &merger->run->frames.items[id];
            calltree->runs.items[key] = merger->run;
        } else {
            merger->merges_nothing = false;
        }
        merger->merges_nothing &= key != merger->grouping.no_frames;
    }
    return true;
}

/* On failure too, release the merger's grouping. */
static bool begin_side(struct merger *merger, struct pk_calltree *calltree, struct pk_calltree_side *side,
                       pk_rename_fn *rename, struct pk_error *err) {
    const struct pk_selection *selection = side->selection;
    *merger = (struct merger){.calltree = calltree, .run = selection->run};
    return pk_grouping_init(&merger->grouping, merger->run, selection->group, selection->hidden, rename,
                            &calltree->names, err) &&
           describe_keys(merger, err) && pk_array_new(side->item_nodes, selection->items.count, err);
}

static bool merge_items(struct merger *merger, struct pk_calltree_side *side, struct pk_error *err) {
    size_t stacks = merger->run->stacks.nodes.count;
    bool ok = pk_array_new(merger->nodes, stacks, err) &&
              (!merger->grouping.labels_first || pk_array_new(merger->roots, stacks, err));
    for (size_t i = 0; ok && i < side->selection->items.count; i++)
        ok = add_item(merger, side->selection->items.items[i].sample, &side->item_nodes[i], err);
    pk_vec_free(&merger->path);
    free(merger->nodes);
    free(merger->roots);
    return ok;
}

static bool weigh(struct pk_calltree *calltree, struct pk_error *err) {
    pk_tree_shrink(&calltree->tree);
    uint32_t size = pk_tree_size(&calltree->tree);
    for (size_t s = 0; s < calltree->side_count; s++) {
        struct pk_calltree_side *side = &calltree->sides[s];
        free(side->cum);
        if (!pk_array_new(side->cum, size, err))
            return false;
        for (size_t i = 0; i < side->selection->items.count; i++)
            side->cum[side->item_nodes[i]] += side->selection->items.items[i].weight;
        pk_sum_subtrees(&calltree->tree, side->cum);
        for (uint32_t node = 0; side->selection->divisor > 1 && node < size; node++)
            side->cum[node] = pk_selection_mean(side->selection, side->cum[node]);
    }
    return true;
}

static bool begin_tree(const struct pk_selection *selection, const struct pk_selection *base, struct pk_calltree *out,
                       struct pk_error *err) {
    *out = (struct pk_calltree){.side_count = base ? 2 : 1, .sides = {{.selection = selection}, {.selection = base}}};
    return pk_tree_init(&out->tree, err) && pk_vec_push(&out->called, true, err);
}

bool pk_calltree_build(const struct pk_selection *selection, const struct pk_selection *base, pk_rename_fn *rename,
                       struct pk_calltree *out, struct pk_error *err) {
    bool ok = begin_tree(selection, base, out, err);
    for (size_t s = 0; ok && s < out->side_count; s++) {
        struct merger merger;
        ok = begin_side(&merger, out, &out->sides[s], rename, err) && merge_items(&merger, &out->sides[s], err);
        pk_grouping_fini(&merger.grouping);
    }
    return ok && weigh(out, err);
}

/* An item on its way from its leaf to the root of the old tree. */
struct climber {
    double size;
    uint32_t *to; /* its entry of `item_nodes` */
    uint32_t from, key;
    uint32_t leader; /* the first climber that goes to the same node */
    bool called, is_base;
};

struct inverter {
    struct pk_calltree *old, inverted;
    const struct pk_grouping *grouping; /* if not NULL, the run's stacks stand in for the old tree */
    PK_VEC(struct climber) climbers;
    uint32_t *order;   /* of the climbers, by the node that they have reached */
    uint32_t *leaders; /* by key: 1 + the leader with it, among the climbers of one node */
};

static void step_up(struct inverter *inverter) {
    const struct pk_grouping *grouping = inverter->grouping;
    const struct pk_run *run = inverter->old->sides->selection->run;
    const struct pk_node *nodes = grouping ? run->stacks.nodes.items : inverter->old->tree.nodes.items;
    for (size_t i = 0; i < inverter->climbers.count; i++) {
        struct climber *climber = &inverter->climbers.items[i];
        __builtin_prefetch(&nodes[climber[i + CLIMBERS_AHEAD < inverter->climbers.count ? CLIMBERS_AHEAD : 0].from]);
        struct pk_node node = nodes[climber->from];
        if (grouping) {
            climber->key = climber->from ? grouping->frame_keys[node.key] : grouping->no_frames;
            climber->called = !climber->from || is_called(grouping, &run->frames.items[node.key]);
        } else {
            climber->key = node.key;
            climber->called = inverter->old->called.items[climber->from];
        }
        climber->from = node.parent;
    }
}

/* Taken node by node, climbers find each other by their key alone, without hashing. Their nodes start at `first`. */
static bool find_leaders(struct inverter *inverter, uint32_t first, struct pk_error *err) {
    struct climber *climbers = inverter->climbers.items;
    uint32_t count = (uint32_t)inverter->climbers.count, nodes = pk_tree_size(&inverter->inverted.tree) - first,
             *starts;
    if (!pk_array_new(starts, nodes + 1, err))
        return false;
    for (uint32_t i = 0; i < count; i++)
        starts[*climbers[i].to - first + 1]++;
    for (uint32_t node = 1; node < nodes; node++)
        starts[node] += starts[node - 1];
    for (uint32_t i = 0; i < count; i++)
        inverter->order[starts[*climbers[i].to - first]++] = i;
    for (uint32_t node = 0, start = 0; node < nodes; start = starts[node++]) {
        for (uint32_t at = start; at < starts[node]; at++) {
            struct climber *climber = &climbers[inverter->order[at]];
            if (!inverter->leaders[climber->key])
                inverter->leaders[climber->key] = inverter->order[at] + 1;
            climber->leader = inverter->leaders[climber->key] - 1;
        }
        for (uint32_t at = start; at < starts[node]; at++)
            inverter->leaders[climbers[inverter->order[at]].key] = 0;
    }
    free(starts);
    return true;
}

/* Adds a level to the new tree, and keeps the climbers whose new node is heavy enough to be expanded. */
static bool land(struct inverter *inverter, double least, struct pk_error *err) {
    struct pk_calltree *inverted = &inverter->inverted;
    struct climber *climbers = inverter->climbers.items;
    uint32_t first = pk_tree_size(&inverted->tree);
    for (size_t i = 0; i < inverter->climbers.count; i++) {
        if (climbers[i].leader != i)
            *climbers[i].to = *climbers[climbers[i].leader].to;
        else if (!pk_tree_append(&inverted->tree, climbers[i].to, climbers[i].key, err) ||
                 !pk_vec_push(&inverted->called, false, err))
            return false;
        inverted->called.items[*climbers[i].to] |= climbers[i].called;
    }
    double(*sizes)[2];
    if (!pk_array_new(sizes, pk_tree_size(&inverted->tree) - first, err))
        return false;
    for (size_t i = 0; i < inverter->climbers.count; i++)
        sizes[*climbers[i].to - first][climbers[i].is_base] += climbers[i].size;
    size_t kept = 0;
    for (size_t i = 0; i < inverter->climbers.count; i++) {
        const double *size = sizes[*climbers[i].to - first];
        if (climbers[i].from && (size[0] >= least || size[1] >= least))
            climbers[kept++] = climbers[i];
    }
    inverter->climbers.count = kept;
    free(sizes);
    return true;
}

static bool add_climbers(struct inverter *inverter, size_t s, struct pk_error *err) {
    struct pk_calltree_side *side = &inverter->old->sides[s];
    const struct pk_selection *selection = side->selection;
    free(side->cum);
    side->cum = NULL;
    if (!pk_vec_reserve(&inverter->climbers, inverter->climbers.count + selection->items.count, err))
        return false;
    for (size_t i = 0; i < selection->items.count; i++) {
        const struct pk_item *item = &selection->items.items[i];
        inverter->climbers.items[inverter->climbers.count++] =
            (struct climber){.size = pk_weight_real(pk_weight_abs(item->weight)) / selection->divisor,
                             .to = &side->item_nodes[i],
                             .from = inverter->grouping ? item->sample.stack : side->item_nodes[i],
                             .is_base = s == PK_SIDE_BASE};
        side->item_nodes[i] = 0;
    }
    return true;
}

static bool invert(struct pk_calltree *calltree, const struct pk_grouping *grouping, pk_weight least,
                   struct pk_error *err) {
    struct inverter inverter = {.old = calltree, .grouping = grouping};
    bool ok = pk_tree_init(&inverter.inverted.tree, err) && pk_vec_push(&inverter.inverted.called, true, err);
    for (size_t s = 0; ok && s < calltree->side_count; s++)
        ok = add_climbers(&inverter, s, err);
    ok = ok && pk_array_new(inverter.order, inverter.climbers.count, err) &&
         pk_array_new(inverter.leaders, pk_strtab_size(&calltree->names), err);
    uint32_t first = 0; /* of the last level's nodes */
    for (size_t levels = 0, steps = 0; ok && inverter.climbers.count; levels++) {
        steps += inverter.climbers.count;
        if (least && levels >= LEVELS_ALWAYS_CLIMBED && steps > MOST_STEPS) {
            calltree->cut_depth = levels;
            break;
        }
        step_up(&inverter);
        ok = find_leaders(&inverter, first, err);
        first = pk_tree_size(&inverter.inverted.tree);
        /* The sizes are rounded, so err on the side of expanding. */
        ok = ok && land(&inverter, pk_weight_real(least) * (1 - 1e-9), err);
    }
    free(inverter.order);
    free(inverter.leaders);
    pk_vec_free(&inverter.climbers);
    pk_tree_fini(&calltree->tree);
    pk_vec_free(&calltree->called);
    calltree->tree = inverter.inverted.tree;
    calltree->called = inverter.inverted.called;
    return ok && weigh(calltree, err);
}

bool pk_calltree_invert(struct pk_calltree *calltree, pk_weight least, struct pk_error *err) {
    return invert(calltree, NULL, least, err);
}

/* The run's stacks invert as the merged ones would, unless levels come or go, or a name is both inlined and called. */
static bool needs_merging(const struct merger *merger) {
    const struct pk_grouping *grouping = &merger->grouping;
    for (size_t id = 1; id < merger->run->frames.count; id++) {
        uint32_t key = grouping->frame_keys[id];
        if (!key || is_called(grouping, merger->calltree->frames.items[key]) !=
                        is_called(grouping, &merger->run->frames.items[id]))
            return true;
    }
    return grouping->by_label;
}

bool pk_calltree_build_inverted(const struct pk_selection *selection, const struct pk_selection *base,
                                pk_rename_fn *rename, pk_weight least, struct pk_calltree *out, struct pk_error *err) {
    if (base)
        return pk_calltree_build(selection, base, rename, out, err) && invert(out, NULL, least, err);
    struct merger merger = {0};
    bool ok = begin_tree(selection, NULL, out, err) && begin_side(&merger, out, out->sides, rename, err);
    bool merges = ok && needs_merging(&merger);
    ok = ok && (!merges || merge_items(&merger, out->sides, err)) &&
         invert(out, merges ? NULL : &merger.grouping, least, err);
    pk_grouping_fini(&merger.grouping);
    return ok;
}

void pk_calltree_fini(struct pk_calltree *calltree) {
    pk_strtab_fini(&calltree->names);
    pk_tree_fini(&calltree->tree);
    pk_vec_free(&calltree->frames);
    pk_vec_free(&calltree->runs);
    pk_vec_free(&calltree->called);
    for (size_t s = 0; s < PK_COUNT(calltree->sides); s++) {
        free(calltree->sides[s].cum);
        free(calltree->sides[s].item_nodes);
    }
    *calltree = (struct pk_calltree){0};
}
