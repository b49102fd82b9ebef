#include "report/stacks/callers.h"

#include "report/query/find_name.h"
#include "report/query/group.h"

typedef PK_VEC(pk_weight) edge_list; /* by key */

struct walker {
    struct pk_callers *result;
    const struct pk_selection *selection;
    struct pk_grouping grouping;
    uint32_t target;
    edge_list callers, callees;
};

static bool find_target(struct walker *walker, const char *function, struct pk_error *err) {
    const struct pk_selection *selection = walker->selection;
    const struct pk_tree *stacks = &selection->run->stacks;
    bool *weighed = NULL, *eligible = NULL;
    bool ok = pk_array_new(weighed, stacks->nodes.count, err) &&
              pk_array_new(eligible, pk_strtab_size(&walker->result->names), err);
    for (size_t i = 0; ok && i < selection->items.count; i++)
        weighed[selection->items.items[i].sample.stack] = true;
    for (uint32_t id = pk_tree_size(stacks) - 1; ok && id > 0; id--) {
        weighed[stacks->nodes.items[id].parent] |= weighed[id];
        eligible[walker->grouping.frame_keys[stacks->nodes.items[id].key]] |= weighed[id];
    }
    ok = ok && pk_find_name(&walker->result->names, eligible, function, &walker->target, err);
    free(weighed);
    free(eligible);
    return ok;
}

static bool add_edge(struct walker *walker, edge_list *edges, uint32_t frame_key, const struct pk_item *item,
                     struct pk_error *err) {
    uint32_t key;
    if (!pk_grouping_key(&walker->grouping, frame_key, item->sample.labels, &walker->result->names, &key, err) ||
        !pk_vec_extend(edges, (size_t)key + 1, err))
        return false;
    edges->items[key] += item->weight;
    return true;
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
                 key = walker->grouping.frame_keys[stacks->nodes.items[id].key];
        calls->nodes.items[id] = (struct pk_node){parent, call_between(walker, innermost[parent], key)};
        innermost[id] = key ? key : innermost[parent];
        inside[id] = inside[parent] || key == walker->target;
    }
    for (size_t i = 0; ok && i < selection->items.count; i++) {
        const struct pk_item *item = &selection->items.items[i];
        walker->result->self += innermost[item->sample.stack] == walker->target ? item->weight : 0;
        walker->result->cum += inside[item->sample.stack] ? item->weight : 0;
    }
    free(innermost);
    free(inside);
    return ok;
}

static bool add_call(struct walker *walker, uint32_t call, const struct pk_item *item, struct pk_error *err) {
    bool is_recursive = call == 2 * walker->target;
    return add_edge(walker, call % 2 ? &walker->callees : &walker->callers, call / 2, item, err) &&
           (!is_recursive || add_edge(walker, &walker->callees, call / 2, item, err));
}

/* A stack counts once in each call that it has. It skips from one to the next, so its depth does not matter. */
static bool weigh_calls(struct walker *walker, struct pk_error *err) {
    const struct pk_selection *selection = walker->selection;
    uint32_t call_count = 2 * pk_strtab_size(&walker->result->names);
    struct pk_tree calls = {0};
    uint32_t *last = NULL; /* by node: itself or the nearest ancestor that is the first with its call, or 0 */
    bool ok = find_calls(walker, &calls, err) && pk_tree_outermost(&calls, NULL, call_count, &last, err);
    const struct pk_node *nodes = calls.nodes.items;
    for (uint32_t id = 1; ok && id < calls.nodes.count; id++)
        last[id] = last[id] ? id : last[nodes[id].parent];
    for (size_t i = 0; ok && i < selection->items.count; i++) {
        const struct pk_item *item = &selection->items.items[i];
        for (uint32_t id = last[item->sample.stack]; ok && id; id = last[nodes[id].parent])
            ok = add_call(walker, nodes[id].key, item, err);
    }
    free(last);
    pk_tree_fini(&calls);
    return ok;
}

/* Puts the figures of a file that holds calls in place of those of its estimated stacks. */
static bool take_exact_calls(struct walker *walker, struct pk_error *err) {
    const struct pk_call_figures *calls = &walker->selection->calls;
    const uint32_t *keys = walker->grouping.frame_keys;
    bool ok = true;
    walker->callers.count = walker->callees.count = 0;
    walker->result->cum = calls->has_cums ? 0 : walker->result->cum;
    for (size_t i = 0; ok && i < calls->list.count; i++) {
        struct pk_call_figure figure = calls->list.items[i];
        uint32_t call = figure.caller ? call_between(walker, keys[figure.caller], keys[figure.callee]) : 0;
        walker->result->cum += !figure.caller && keys[figure.callee] == walker->target ? figure.weight : 0;
        ok = !call || add_call(walker, call, &(struct pk_item){.weight = figure.weight}, err);
    }
    return ok;
}

static int compare_neighbours(const void *left, const void *right) {
    const struct pk_neighbour *a = left, *b = right;
    return a->weight != b->weight ? PK_ORDER(b->weight, a->weight) : strcmp(a->name, b->name);
}

static bool list_neighbours(const struct walker *walker, const edge_list *edges, uint64_t limit,
                            struct pk_neighbours *out, struct pk_error *err) {
    for (uint32_t key = 1; key < edges->count; key++) {
        struct pk_neighbour row = {pk_strtab_get(&walker->result->names, key),
                                   pk_selection_mean(walker->selection, edges->items[key])};
        if (row.weight && !pk_vec_push(&out->rows, row, err))
            return false;
    }
    pk_vec_sort(&out->rows, compare_neighbours);
    out->shown = limit && limit < out->rows.count ? limit : out->rows.count;
    return true;
}

bool pk_callers_build(const struct pk_selection *selection, const char *function, uint64_t limit,
                      struct pk_callers *out, struct pk_error *err) {
    *out = (struct pk_callers){.selection = selection};
    struct walker walker = {.result = out, .selection = selection};
    bool ok = pk_grouping_init(&walker.grouping, selection->run, selection->group, selection->hidden, NULL, &out->names,
                               err) &&
              find_target(&walker, function, err) && weigh_calls(&walker, err) &&
              (!selection->calls.is_whole || take_exact_calls(&walker, err)) &&
              list_neighbours(&walker, &walker.callers, limit, &out->callers, err) &&
              list_neighbours(&walker, &walker.callees, limit, &out->callees, err);
    if (ok) {
        out->name = pk_strtab_get(&out->names, walker.target);
        out->self = pk_selection_mean(selection, out->self);
        out->cum = pk_selection_mean(selection, out->cum);
    }
    pk_grouping_fini(&walker.grouping);
    pk_vec_free(&walker.callers);
    pk_vec_free(&walker.callees);
    return ok;
}

void pk_callers_fini(struct pk_callers *callers) {
    pk_strtab_fini(&callers->names);
    pk_vec_free(&callers->callers.rows);
    pk_vec_free(&callers->callees.rows);
}
