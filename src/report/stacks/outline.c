#include "report/stacks/outline.h"

#include <math.h>

struct candidate {
    uint32_t node, parent, depth;
    double reach; /* the largest weight at or below it, so that a node never outranks its parent */
    pk_weight size;
    const char *name;
};

typedef PK_VEC(struct candidate) candidate_list;

/* What lines are chosen and ordered by. */
static pk_weight size_of(const struct pk_calltree *calltree, uint32_t node) {
    pk_weight cum = calltree->sides[PK_SIDE_NEW].cum[node];
    return calltree->side_count == 1 ? cum : pk_weight_abs(cum - calltree->sides[PK_SIDE_BASE].cum[node]);
}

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
    return a->size != b->size ? PK_ORDER(a->size, b->size) : strcmp(b->name, a->name);
}

/* Lowers a threshold until enough nodes pass it, which spares sorting the rest. */
static bool gather(const struct pk_calltree *calltree, const double *reach, const uint32_t *depths,
                   struct pk_outline_options options, candidate_list *chosen, struct pk_error *err) {
    bool skips_unchanged = options.limit && calltree->side_count > 1;
    for (double least = options.limit ? reach[0] / 16 : 0;; least = least > 1e-9 ? least / 16 : 0) {
        chosen->count = 0;
        for (uint32_t node = 1; node < pk_tree_size(&calltree->tree); node++) {
            if (reach[node] < least || (skips_unchanged && reach[node] < 1e-3) ||
                (options.depth && depths[node] > options.depth))
                continue;
            struct candidate candidate = {node,
                                          calltree->tree.nodes.items[node].parent,
                                          depths[node] - 1,
                                          reach[node],
                                          size_of(calltree, node),
                                          pk_calltree_name(calltree, node)};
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
        reach[node] = fmax(reach[node], fabs(pk_weight_real(size_of(calltree, node))));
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

static struct pk_outline_line line_of(const struct pk_outline *outline, struct candidate at, pk_weight *const selves[2],
                                      const uint8_t *changes) {
    const struct pk_calltree *calltree = &outline->calltree;
    pk_weight self[2] = {0}, cum[2] = {0};
    for (size_t side = 0; side < 2 && selves[side]; side++) {
        cum[side] = calltree->sides[side].cum[at.node];
        /* Inverted, a stack starts at its leaf, so that is where its self weight shows. */
        self[side] = !outline->inverted ? pk_selection_mean(calltree->sides[side].selection, selves[side][at.node])
                     : at.depth         ? 0
                                        : cum[side];
    }
    return (struct pk_outline_line){
        at.name,
        at.depth,
        !calltree->called.items[at.node],
        self[PK_SIDE_NEW],
        cum[PK_SIDE_NEW],
        {self[PK_SIDE_BASE], cum[PK_SIDE_BASE], changes ? changes[at.node] : PK_NODE_NOISE}};
}

static bool list_lines(struct pk_outline *outline, const candidate_list *chosen, pk_weight *const selves[2],
                       const uint8_t *changes, struct pk_error *err) {
    candidate_list pending = {0};
    uint32_t *first_child;
    if (!pk_array_new(first_child, outline->calltree.tree.nodes.count, err))
        return false;
    for (size_t i = chosen->count; i-- > 0;)
        first_child[chosen->items[i].parent] = (uint32_t)i;
    bool ok = push_children(chosen, first_child, 0, &pending, err);
    while (ok && pending.count) {
        struct candidate next = pending.items[--pending.count];
        ok = pk_vec_push(&outline->lines, line_of(outline, next, selves, changes), err) &&
             push_children(chosen, first_child, next.node, &pending, err);
    }
    free(first_child);
    pk_vec_free(&pending);
    return ok;
}

pk_weight pk_outline_least(const struct pk_selection *selection, struct pk_outline_options options) {
    /* The callers of a node this light are left out even if there would be room. */
    return options.limit ? pk_weight_abs(selection->total) / 1000 / options.limit : 0;
}

bool pk_outline_choose_lines(struct pk_outline *outline, const uint8_t *changes, struct pk_outline_options options,
                             struct pk_error *err) {
    const struct pk_calltree *calltree = &outline->calltree;
    outline->selection = calltree->sides[PK_SIDE_NEW].selection;
    outline->inverted = options.inverted;
    candidate_list chosen = {0};
    pk_weight *selves[2] = {0};
    bool ok = choose(calltree, options, &chosen, err);
    for (size_t side = 0; ok && side < calltree->side_count; side++) {
        const struct pk_selection *selection = calltree->sides[side].selection;
        ok = pk_array_new(selves[side], calltree->tree.nodes.count, err);
        for (size_t i = 0; ok && i < selection->items.count; i++)
            selves[side][calltree->sides[side].item_nodes[i]] += selection->items.items[i].weight;
    }
    pk_vec_sort(&chosen, compare_by_family);
    ok = ok && list_lines(outline, &chosen, selves, changes, err);
    outline->is_cut = calltree->cut_depth || chosen.count + 1 < calltree->tree.nodes.count;
    pk_vec_free(&chosen);
    free(selves[0]);
    free(selves[1]);
    return ok;
}

bool pk_outline_build(const struct pk_selection *selection, struct pk_outline_options options, struct pk_outline *out,
                      struct pk_error *err) {
    *out = (struct pk_outline){0};
    return (options.inverted ? pk_calltree_build_inverted(selection, NULL, NULL, pk_outline_least(selection, options),
                                                          &out->calltree, err)
                             : pk_calltree_build(selection, NULL, NULL, &out->calltree, err)) &&
           pk_outline_choose_lines(out, NULL, options, err);
}

void pk_outline_fini(struct pk_outline *outline) {
    pk_calltree_fini(&outline->calltree);
    pk_vec_free(&outline->lines);
}
