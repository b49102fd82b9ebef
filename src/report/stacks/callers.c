#include "report/stacks/callers.h"

/* Weighs one side. */
struct walker {
    const struct pk_selection *selection;
    struct pk_grouping *grouping;
    struct pk_strtab *names;
    pk_row_items *row_items;
    uint32_t side, target;
    PK_VEC(pk_weight) edges; /* by a neighbour's id: twice its key, and one more for a callee */
    pk_weight self, cum;
};

static bool add_member(struct walker *walker, uint32_t row, size_t item, struct pk_error *err) {
    return !walker->row_items ||
           pk_vec_push(walker->row_items, ((struct pk_row_item){row, walker->side, (uint32_t)item}), err);
}

/* `item` is NULL for a figure of the file's own. */
static bool add_edge(struct walker *walker, bool to_callee, uint32_t frame_key, const struct pk_item *item,
                     pk_weight weight, struct pk_error *err) {
    uint32_t key;
    if (!pk_grouping_key(walker->grouping, frame_key, item ? item->sample.labels : 0, walker->names, &key, err))
        return false;
    uint32_t id = 2 * key + to_callee;
    if (!pk_vec_extend(&walker->edges, (size_t)id + 1, err))
        return false;
    walker->edges.items[id] += weight;
    return !item || add_member(walker, id, (size_t)(item - walker->selection->items.items), err);
}

/* A call to the target is twice the key of its caller, and a call from it is one more than twice that of its callee. */
static uint32_t call_between(const struct walker *walker, uint32_t caller, uint32_t callee) {
    if (!caller || !callee)
        return 0;
    return callee == walker->target ? 2 * caller : caller == walker->target ? 2 * callee + 1 : 0;
}

/* Adds up the target's own weights, and gives each node of `calls`, a copy of the stacks, the call that it is. */
static bool find_calls(struct walker *walker, struct pk_tree *calls, struct pk_error *err) {
    const struct pk_selection *selection = walker->selection;
    const struct pk_tree *stacks = &selection->run->stacks;
    uint32_t *innermost = NULL; /* by node: the key of its last visible frame */
    bool *inside = NULL;
    bool ok = pk_array_new(innermost, stacks->nodes.count, err) && pk_array_new(inside, stacks->nodes.count, err) &&
              pk_vec_extend(&calls->nodes, stacks->nodes.count, err);
    for (uint32_t id = 1; ok && id < stacks->nodes.count; id++) {
        uint32_t parent = stacks->nodes.items[id].parent,
                 key = walker->grouping->frame_keys[stacks->nodes.items[id].key];
        calls->nodes.items[id] = (struct pk_node){parent, call_between(walker, innermost[parent], key)};
        innermost[id] = key ? key : innermost[parent];
        inside[id] = inside[parent] || key == walker->target;
    }
    for (size_t i = 0; ok && i < selection->items.count; i++) {
        const struct pk_item *item = &selection->items.items[i];
        walker->self += innermost[item->sample.stack] == walker->target ? item->weight : 0;
        walker->cum += inside[item->sample.stack] ? item->weight : 0;
        ok = !inside[item->sample.stack] ||
             (add_member(walker, PK_CALLERS_CUM, i, err) &&
              (innermost[item->sample.stack] != walker->target || add_member(walker, PK_CALLERS_SELF, i, err)));
    }
    free(innermost);
    free(inside);
    return ok;
}

static bool add_call(struct walker *walker, uint32_t call, const struct pk_item *item, pk_weight weight,
                     struct pk_error *err) {
    bool is_recursive = call == 2 * walker->target;
    return add_edge(walker, call % 2, call / 2, item, weight, err) &&
           (!is_recursive || add_edge(walker, true, call / 2, item, weight, err));
}

/* A stack counts once in each call that it has. It skips from one to the next, so its depth does not matter. */
static bool weigh_calls(struct walker *walker, struct pk_error *err) {
    const struct pk_selection *selection = walker->selection;
    uint32_t call_count = 2 * pk_strtab_size(walker->names);
    struct pk_tree calls = {0};
    uint32_t *last = NULL; /* by node: itself or the nearest ancestor that is the first with its call, or 0 */
    bool ok = find_calls(walker, &calls, err) && pk_tree_outermost(&calls, NULL, call_count, &last, err);
    const struct pk_node *nodes = calls.nodes.items;
    for (uint32_t id = 1; ok && id < calls.nodes.count; id++)
        last[id] = last[id] ? id : last[nodes[id].parent];
    for (size_t i = 0; ok && i < selection->items.count; i++) {
        const struct pk_item *item = &selection->items.items[i];
        for (uint32_t id = last[item->sample.stack]; ok && id; id = last[nodes[id].parent])
            ok = add_call(walker, nodes[id].key, item, item->weight, err);
    }
    free(last);
    pk_tree_fini(&calls);
    return ok;
}

/* Puts the figures of a file that holds calls in place of those of its estimated stacks. */
static bool take_exact_calls(struct walker *walker, struct pk_error *err) {
    const struct pk_call_figures *calls = &walker->selection->calls;
    const uint32_t *keys = walker->grouping->frame_keys;
    bool ok = true;
    walker->edges.count = 0;
    walker->cum = calls->has_cums ? 0 : walker->cum;
    for (size_t i = 0; ok && i < calls->list.count; i++) {
        struct pk_call_figure figure = calls->list.items[i];
        uint32_t call = figure.caller ? call_between(walker, keys[figure.caller], keys[figure.callee]) : 0;
        walker->cum += !figure.caller && keys[figure.callee] == walker->target ? figure.weight : 0;
        ok = !call || add_call(walker, call, NULL, figure.weight, err);
    }
    return ok;
}

static int compare_neighbours(const void *left, const void *right) {
    const struct pk_neighbour *a = left, *b = right;
    return a->weight != b->weight ? PK_ORDER(b->weight, a->weight) : strcmp(a->name, b->name);
}

static int compare_changes(const void *left, const void *right) {
    const struct pk_neighbour *a = left, *b = right;
    int order = PK_ORDER(pk_weight_abs(b->weight - b->base.cum), pk_weight_abs(a->weight - a->base.cum));
    return order ? order : compare_neighbours(a, b);
}

static pk_weight edge_weight(const struct walker *walker, uint32_t id) {
    return id < walker->edges.count ? pk_selection_mean(walker->selection, walker->edges.items[id]) : 0;
}

static bool list_neighbours(const struct walker walkers[2], bool callees, uint64_t limit, struct pk_neighbours *out,
                            struct pk_error *err) {
    for (uint32_t key = 1; key < pk_strtab_size(walkers->names); key++) {
        uint32_t id = 2 * key + callees;
        struct pk_neighbour row = {pk_strtab_get(walkers->names, key),
                                   id,
                                   edge_weight(&walkers[PK_SIDE_NEW], id),
                                   {.cum = edge_weight(&walkers[PK_SIDE_BASE], id)}};
        if ((row.weight || row.base.cum) && !pk_vec_push(&out->rows, row, err))
            return false;
    }
    pk_vec_sort(&out->rows, walkers[PK_SIDE_BASE].selection ? compare_changes : compare_neighbours);
    out->shown = limit && limit < out->rows.count ? limit : out->rows.count;
    return true;
}

bool pk_callers_build(struct pk_sides sides, const char *function, uint64_t limit, struct pk_callers *out,
                      struct pk_error *err) {
    *out = (struct pk_callers){.selection = sides.selections};
    struct pk_grouping groupings[2] = {{0}};
    struct walker walkers[2] = {{.names = &out->names}, {.names = &out->names}};
    uint32_t target;
    const char *group = sides.selections->group;
    bool ok = pk_sides_find_frame(sides, group, function, groupings, &out->names, &target, err);
    /* The several names that fit may be the lines of one function. */
    if (!ok && err->code == PK_E_USAGE && !sides.rename && groupings->by_frame == PK_BY_FUNCTION &&
        !groupings->by_label) {
        pk_grouping_fini(groupings);
        sides.rename = pk_rename_without_line;
        ok = pk_sides_find_frame(sides, group, function, groupings, &out->names, &target, err);
    }
    for (uint32_t side = 0; ok && side < sides.count; side++) {
        struct walker *walker = &walkers[side];
        *walker = (struct walker){&sides.selections[side], &groupings[side], &out->names, sides.row_items, side,
                                  .target = target};
        ok = weigh_calls(walker, err) && (!walker->selection->calls.is_whole || take_exact_calls(walker, err));
        *(side == PK_SIDE_NEW ? &out->self : &out->base.self) = pk_selection_mean(walker->selection, walker->self);
        *(side == PK_SIDE_NEW ? &out->cum : &out->base.cum) = pk_selection_mean(walker->selection, walker->cum);
    }
    ok = ok && list_neighbours(walkers, false, limit, &out->callers, err) &&
         list_neighbours(walkers, true, limit, &out->callees, err);
    if (ok)
        out->name = pk_strtab_get(&out->names, target);
    for (size_t side = 0; side < 2; side++) {
        pk_grouping_fini(&groupings[side]);
        pk_vec_free(&walkers[side].edges);
    }
    return ok;
}

void pk_callers_fini(struct pk_callers *callers) {
    pk_strtab_fini(&callers->names);
    pk_vec_free(&callers->callers.rows);
    pk_vec_free(&callers->callees.rows);
}
