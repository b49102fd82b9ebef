#include "report/stacks/outline.h"

#include <math.h>

struct candidate {
    uint32_t node, parent, depth;
    double reach; /* the largest weight at or below it, so that a node never outranks its parent */
    pk_weight cum;
    const char *name;
};

typedef PK_VEC(struct candidate) candidate_list;

static int compare_by_reach(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    if (a->reach != b->reach)
        return PK_ORDER(b->reach, a->reach);
    if (a->depth != b->depth)
        return PK_ORDER(a->depth, b->depth);
    int order = strcmp(a->name, b->name);
    return order ? order : PK_ORDER(a->node, b->node);
}

/* Siblings together, the one to show first at the end. */
static int compare_by_family(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    if (a->parent != b->parent)
        return PK_ORDER(a->parent, b->parent);
    return a->cum != b->cum ? PK_ORDER(a->cum, b->cum) : strcmp(b->name, a->name);
}

/* Lowers a threshold until enough nodes pass it, which spares sorting the rest. */
static bool gather(const struct pk_calltree *calltree, const double *reach, const uint32_t *depths,
                   struct pk_outline_options options, candidate_list *chosen, struct pk_error *err) {
    for (double least = options.limit ? reach[0] / 16 : 0;; least = least > 1e-9 ? least / 16 : 0) {
        chosen->count = 0;
        for (uint32_t node = 1; node < pk_tree_size(&calltree->tree); node++) {
            if (reach[node] < least || (options.depth && depths[node] > options.depth))
                continue;
            struct candidate candidate = {
                node,        calltree->tree.nodes.items[node].parent, depths[node] - 1,
                reach[node], calltree->sides[PK_SIDE_NEW].cum[node],  pk_calltree_name(calltree, node)};
            if (!pk_vec_push(chosen, candidate, err))
                return false;
        }
        if (chosen->count >= options.limit || least == 0)
            return true;
    }
}

static bool choose(const struct pk_calltree *calltree, struct pk_outline_options options, candidate_list *chosen,
                   struct pk_error *err) {
    const struct pk_node *nodes = calltree->tree.nodes.items;
    uint32_t size = pk_tree_size(&calltree->tree), *depths = NULL;
    double *reach = NULL;
    bool ok = pk_array_new(reach, size, err) && pk_array_new(depths, size, err);
    for (uint32_t node = 1; ok && node < size; node++)
        depths[node] = depths[nodes[node].parent] + 1;
    for (uint32_t node = size - 1; ok && node > 0; node--) {
        reach[node] = fmax(reach[node], fabs(pk_weight_real(calltree->sides[PK_SIDE_NEW].cum[node])));
        reach[nodes[node].parent] = fmax(reach[nodes[node].parent], reach[node]);
    }
    ok = ok && gather(calltree, reach, depths, options, chosen, err);
    if (ok && options.limit && chosen->count > options.limit) {
        pk_vec_sort(chosen, compare_by_reach);
        chosen->count = options.limit;
    }
    free(reach);
    free(depths);
    return ok;
}

static bool push_children(const candidate_list *chosen, const uint32_t *first_child, uint32_t node,
                          candidate_list *pending, struct pk_error *err) {
    for (size_t i = first_child[node]; i < chosen->count && chosen->items[i].parent == node; i++)
        if (!pk_vec_push(pending, chosen->items[i], err))
            return false;
    return true;
}

static bool list_lines(struct pk_outline *outline, const candidate_list *chosen, const pk_weight *self,
                       struct pk_error *err) {
    candidate_list pending = {0};
    uint32_t *first_child;
    if (!pk_array_new(first_child, outline->calltree.tree.nodes.count, err))
        return false;
    for (size_t i = chosen->count; i-- > 0;)
        first_child[chosen->items[i].parent] = (uint32_t)i;
    bool ok = push_children(chosen, first_child, 0, &pending, err);
    while (ok && pending.count) {
        struct candidate next = pending.items[--pending.count];
        /* Inverted, a stack starts at its leaf, so that is where its self weight shows. */
        pk_weight own = !outline->inverted ? pk_selection_mean(outline->selection, self[next.node])
                        : next.depth       ? 0
                                           : next.cum;
        struct pk_outline_line line = {next.name, next.depth, !outline->calltree.called.items[next.node], own,
                                       next.cum};
        ok = pk_vec_push(&outline->lines, line, err) && push_children(chosen, first_child, next.node, &pending, err);
    }
    free(first_child);
    pk_vec_free(&pending);
    return ok;
}

bool pk_outline_build(const struct pk_selection *selection, struct pk_outline_options options, struct pk_outline *out,
                      struct pk_error *err) {
    *out = (struct pk_outline){.selection = selection, .inverted = options.inverted};
    candidate_list chosen = {0};
    pk_weight *self = NULL;
    /* The callers of a node this light are left out even if there would be room. */
    pk_weight least = options.limit ? pk_weight_abs(selection->total) / 1000 / options.limit : 0;
    bool ok = pk_calltree_build(selection, NULL, NULL, &out->calltree, err) &&
              (!options.inverted || pk_calltree_invert(&out->calltree, least, err)) &&
              choose(&out->calltree, options, &chosen, err) && pk_array_new(self, out->calltree.tree.nodes.count, err);
    for (size_t i = 0; ok && i < selection->items.count; i++)
        self[out->calltree.sides[PK_SIDE_NEW].item_nodes[i]] += selection->items.items[i].weight;
    pk_vec_sort(&chosen, compare_by_family);
    ok = ok && list_lines(out, &chosen, self, err);
    out->is_cut = out->calltree.cut_depth || chosen.count + 1 < out->calltree.tree.nodes.count;
    pk_vec_free(&chosen);
    free(self);
    return ok;
}

void pk_outline_fini(struct pk_outline *outline) {
    pk_calltree_fini(&outline->calltree);
    pk_vec_free(&outline->lines);
}
