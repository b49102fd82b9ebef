#include "report/callers.h"

#include "report/find_name.h"
#include "report/group.h"

struct edge {
    pk_weight weight;
    size_t counted; /* one more than the last item that it has */
};

typedef PK_VEC(struct edge) edge_list; /* by key */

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

static bool add_edge(struct walker *walker, edge_list *edges, uint32_t frame_key, size_t index, struct pk_error *err) {
    const struct pk_item *item = &walker->selection->items.items[index];
    uint32_t key;
    if (!pk_grouping_key(&walker->grouping, frame_key, item->sample.labels, &walker->result->names, &key, err) ||
        !pk_vec_extend(edges, (size_t)key + 1, err))
        return false;
    if (edges->items[key].counted != index + 1)
        edges->items[key] = (struct edge){edges->items[key].weight + item->weight, index + 1};
    return true;
}

static bool walk_item(struct walker *walker, size_t index, struct pk_error *err) {
    const struct pk_item *item = &walker->selection->items.items[index];
    const struct pk_node *stacks = walker->selection->run->stacks.nodes.items;
    bool merges_repeats = walker->grouping.by_frame == PK_BY_FILE || walker->grouping.by_frame == PK_BY_MODULE;
    bool found = false;
    uint32_t callee = 0;
    for (pk_stack_id stack = item->sample.stack; stack; stack = stacks[stack].parent) {
        uint32_t key = walker->grouping.frame_keys[stacks[stack].key];
        if (!key || (merges_repeats && key == callee))
            continue;
        found |= key == walker->target;
        if (key == walker->target && !callee)
            walker->result->self += item->weight;
        if ((key == walker->target && callee && !add_edge(walker, &walker->callees, callee, index, err)) ||
            (callee == walker->target && !add_edge(walker, &walker->callers, key, index, err)))
            return false;
        callee = key;
    }
    walker->result->cum += found ? item->weight : 0;
    return true;
}

static int compare_neighbours(const void *left, const void *right) {
    const struct pk_neighbour *a = left, *b = right;
    return a->weight != b->weight ? PK_ORDER(b->weight, a->weight) : strcmp(a->name, b->name);
}

static bool list_neighbours(const struct walker *walker, const edge_list *edges, uint64_t limit,
                            struct pk_neighbours *out, struct pk_error *err) {
    for (uint32_t key = 1; key < edges->count; key++) {
        struct pk_neighbour row = {pk_strtab_get(&walker->result->names, key),
                                   pk_selection_mean(walker->selection, edges->items[key].weight)};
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
              find_target(&walker, function, err);
    for (size_t i = 0; ok && i < selection->items.count; i++)
        ok = walk_item(&walker, i, err);
    ok = ok && list_neighbours(&walker, &walker.callers, limit, &out->callers, err) &&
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
