#include "report/stacks/calltree.h"

#include "model/totals.h"

/* Inverting takes a step for each frame of each stack: billions, for a recursion that was sampled at every depth. */
enum { LEVELS_ALWAYS_CLIMBED = 1000, MOST_STEPS = 1 << 24 };

struct merger {
    struct pk_calltree *calltree;
    const struct pk_run *run;
    struct pk_grouping grouping;
    bool merges_nothing; /* every stack becomes a node of its own, so none has to be looked for */
    /* By stack: the node that it became beneath `roots[stack]`, or beneath node 0 if `roots` is NULL. */
    uint32_t *nodes, *roots;
    PK_VEC(pk_stack_id) path;
};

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
        bool called = merger->grouping.by_frame >= PK_BY_FILE || !merger->run->frames.items[frame].inlined;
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

static bool add_side(struct pk_calltree *calltree, struct pk_calltree_side *side, pk_rename_fn *rename,
                     struct pk_error *err) {
    const struct pk_selection *selection = side->selection;
    struct merger merger = {.calltree = calltree, .run = selection->run};
    size_t stacks = merger.run->stacks.nodes.count;
    bool ok = pk_grouping_init(&merger.grouping, merger.run, selection->group, selection->hidden, rename,
                               &calltree->names, err) &&
              describe_keys(&merger, err) && pk_array_new(merger.nodes, stacks, err) &&
              (!merger.grouping.labels_first || pk_array_new(merger.roots, stacks, err)) &&
              pk_array_new(side->item_nodes, selection->items.count, err);
    for (size_t i = 0; ok && i < selection->items.count; i++)
        ok = add_item(&merger, selection->items.items[i].sample, &side->item_nodes[i], err);
    pk_grouping_fini(&merger.grouping);
    pk_vec_free(&merger.path);
    free(merger.nodes);
    free(merger.roots);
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

bool pk_calltree_build(const struct pk_selection *selection, const struct pk_selection *base, pk_rename_fn *rename,
                       struct pk_calltree *out, struct pk_error *err) {
    *out = (struct pk_calltree){.side_count = base ? 2 : 1, .sides = {{.selection = selection}, {.selection = base}}};
    bool ok = pk_tree_init(&out->tree, err) && pk_vec_push(&out->called, true, err);
    for (size_t s = 0; ok && s < out->side_count; s++)
        ok = add_side(out, &out->sides[s], rename, err);
    return ok && weigh(out, err);
}

/* An item on its way from its leaf to the root of the old tree. */
struct climber {
    uint32_t from;
    uint32_t *to; /* its entry of `item_nodes` */
    double size;
    size_t side;
};

/* Moves every climber up one level, and keeps those whose new node is heavy enough to be expanded. */
static bool climb(const struct pk_calltree *old, struct pk_calltree *inverted, struct climber *climbers, size_t *count,
                  double least, struct pk_error *err) {
    uint32_t first = pk_tree_size(&inverted->tree);
    for (size_t i = 0; i < *count; i++) {
        struct pk_node node = old->tree.nodes.items[climbers[i].from];
        if (!descend(inverted, climbers[i].to, node.key, old->called.items[climbers[i].from], err))
            return false;
        climbers[i].from = node.parent;
    }
    double(*sizes)[2];
    if (!pk_array_new(sizes, pk_tree_size(&inverted->tree) - first, err))
        return false;
    for (size_t i = 0; i < *count; i++)
        sizes[*climbers[i].to - first][climbers[i].side] += climbers[i].size;
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        const double *size = sizes[*climbers[i].to - first];
        if (climbers[i].from && (size[0] >= least || size[1] >= least))
            climbers[kept++] = climbers[i];
    }
    *count = kept;
    free(sizes);
    return true;
}

bool pk_calltree_invert(struct pk_calltree *calltree, pk_weight least, struct pk_error *err) {
    struct pk_calltree inverted = {0};
    PK_VEC(struct climber) climbers = {0};
    bool ok = pk_tree_init(&inverted.tree, err) && pk_vec_push(&inverted.called, true, err);
    for (size_t s = 0; s < calltree->side_count; s++) {
        struct pk_calltree_side *side = &calltree->sides[s];
        free(side->cum);
        side->cum = NULL;
        for (size_t i = 0; ok && i < side->selection->items.count; i++) {
            double size =
                pk_weight_real(pk_weight_abs(side->selection->items.items[i].weight)) / side->selection->divisor;
            ok = pk_vec_push(&climbers, ((struct climber){side->item_nodes[i], &side->item_nodes[i], size, s}), err);
            side->item_nodes[i] = 0;
        }
    }
    /* The sizes are rounded, so err on the side of expanding. */
    for (size_t levels = 0, steps = 0; ok && climbers.count && !calltree->cut_depth; levels++) {
        steps += climbers.count;
        if (least && levels >= LEVELS_ALWAYS_CLIMBED && steps > MOST_STEPS)
            calltree->cut_depth = levels;
        else
            ok = climb(calltree, &inverted, climbers.items, &climbers.count, pk_weight_real(least) * (1 - 1e-9), err);
    }
    pk_vec_free(&climbers);
    pk_tree_fini(&calltree->tree);
    pk_vec_free(&calltree->called);
    calltree->tree = inverted.tree;
    calltree->called = inverted.called;
    return ok && weigh(calltree, err);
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
