#include "render/flame/layout.h"

#include <math.h>

/* A node that gets a box. */
struct visible {
    uint32_t parent, node;
    const char *name;
    double size;
};

typedef PK_VEC(struct visible) visible_list;

static bool has_negative_item(const struct pk_calltree *calltree) {
    for (size_t side = 0; side < calltree->side_count; side++) {
        const struct pk_selection *selection = calltree->sides[side].selection;
        for (size_t i = 0; i < selection->items.count; i++)
            if (selection->items.items[i].weight < 0)
                return true;
    }
    return false;
}

/* Sets `*out`, by node, to the sum over its subtree of each stack's largest size on any side. */
static bool measure_gross(const struct pk_calltree *calltree, double **out, struct pk_error *err) {
    const struct pk_node *nodes = calltree->tree.nodes.items;
    uint32_t count = pk_tree_size(&calltree->tree);
    pk_weight *self = NULL;
    if (!pk_array_new(*out, count, err) || !pk_array_new(self, count, err))
        return false;
    double *sizes = *out;
    for (size_t side = 0; side < calltree->side_count; side++) {
        const pk_weight *cum = calltree->sides[side].cum;
        memcpy(self, cum, count * sizeof *self);
        for (uint32_t node = 1; node < count; node++)
            self[nodes[node].parent] -= cum[node];
        for (uint32_t node = 0; node < count; node++)
            if (self[node])
                sizes[node] = fmax(sizes[node], fabs(pk_weight_real(self[node])));
    }
    for (uint32_t node = count; node-- > 1;)
        sizes[nodes[node].parent] += sizes[node];
    free(self);
    return true;
}

/* A child is never larger than its parent, so the nodes that are wide enough form a tree. `gross` may be NULL. */
static bool find_visible(const struct pk_calltree *calltree, const double *gross, double least,
                         struct pk_flame_layout *layout, visible_list *out, struct pk_error *err) {
    const pk_weight *cum = calltree->sides[PK_SIDE_NEW].cum;
    layout->whole = gross ? gross[0] : pk_weight_real(cum[0]);
    double least_size = least * layout->whole;
    pk_weight least_weight = (pk_weight)(least_size * (double)PK_WEIGHT_ONE);
    for (uint32_t node = 1; node < pk_tree_size(&calltree->tree); node++) {
        if (gross ? gross[node] <= 0 : cum[node] <= 0)
            continue;
        if (gross ? gross[node] < least_size : cum[node] < least_weight) {
            layout->pruned = true;
            continue;
        }
        struct visible visible = {calltree->tree.nodes.items[node].parent, node, pk_calltree_name(calltree, node),
                                  (gross ? gross[node] : pk_weight_real(cum[node])) / layout->whole};
        if (!pk_vec_push(out, visible, err))
            return false;
    }
    return true;
}

static int by_parent_then_name(const void *left, const void *right) {
    const struct visible *a = left, *b = right;
    return a->parent != b->parent ? PK_ORDER(a->parent, b->parent) : strcmp(a->name, b->name);
}

/* A parent's id is below its children's, so in this order every parent is placed before its children. */
static bool place_boxes(const struct pk_calltree *calltree, visible_list *visible, struct pk_flame_layout *layout,
                        struct pk_error *err) {
    uint32_t *numbers = NULL; /* by node: its box, plus one */
    if (!pk_vec_extend(&layout->boxes, visible->count + 1, err) ||
        !pk_array_new(numbers, pk_tree_size(&calltree->tree), err))
        return false;
    pk_vec_sort(visible, by_parent_then_name);
    struct pk_flame_box *boxes = layout->boxes.items;
    boxes[0].size = 1;
    numbers[0] = 1;
    for (uint32_t i = 1; i <= visible->count; i++) {
        const struct visible *next = &visible->items[i - 1];
        uint32_t parent = numbers[next->parent] - 1;
        bool has_sibling = i > 1 && boxes[i - 1].parent == parent;
        boxes[i] =
            (struct pk_flame_box){.node = next->node,
                                  .parent = parent,
                                  .row = boxes[parent].row + 1,
                                  .start = has_sibling ? boxes[i - 1].start + boxes[i - 1].size : boxes[parent].start,
                                  .size = next->size};
        numbers[next->node] = i + 1;
        if (boxes[i].row > layout->depth)
            layout->depth = boxes[i].row;
    }
    for (size_t side = 0; side < calltree->side_count; side++) {
        const pk_weight *cum = calltree->sides[side].cum;
        for (size_t i = 0; i < layout->boxes.count; i++)
            boxes[i].self[side] = cum[boxes[i].node];
        for (uint32_t node = 1; node < pk_tree_size(&calltree->tree); node++) {
            uint32_t number = numbers[calltree->tree.nodes.items[node].parent];
            if (number)
                boxes[number - 1].self[side] -= cum[node];
        }
    }
    free(numbers);
    return true;
}

/* What folding knows of a box. A stretch is a line of boxes, each the only child of the one before. */
struct link {
    uint32_t children;
    uint32_t before, after; /* boxes in its stretch */
    uint32_t height;        /* levels above it */
    uint32_t row;           /* once folded */
    uint32_t moved_to;      /* its box once folded, or the one that stands for it */
};

static void find_stretches(const struct pk_flame_layout *layout, struct link *links) {
    const struct pk_flame_box *boxes = layout->boxes.items;
    for (size_t i = 1; i < layout->boxes.count; i++)
        links[boxes[i].parent].children++;
    for (size_t i = 1; i < layout->boxes.count; i++)
        if (links[boxes[i].parent].children == 1)
            links[i].before = links[boxes[i].parent].before + 1;
    for (size_t i = layout->boxes.count; i-- > 1;) {
        struct link *parent = &links[boxes[i].parent];
        if (parent->children == 1)
            parent->after = links[i].after + 1;
        if (links[i].height >= parent->height)
            parent->height = links[i].height + 1;
    }
}

/* Sets the rows for when `ends` boxes stay at each end of a stretch and one stands for the rest. Returns the last. */
static uint32_t fold_rows(const struct pk_flame_layout *layout, struct link *links, uint32_t ends) {
    uint32_t last = 0;
    for (size_t i = 1; i < layout->boxes.count; i++) {
        bool absorbed = links[i].before > ends && links[i].after >= ends;
        links[i].row = links[layout->boxes.items[i].parent].row + !absorbed;
        if (links[i].row > last)
            last = links[i].row;
    }
    return last;
}

static bool fold(struct pk_flame_layout *layout, uint32_t max_depth, struct pk_error *err) {
    struct link *links = NULL;
    if (!pk_array_new(links, layout->boxes.count, err))
        return false;
    find_stretches(layout, links);
    /* A stack this deep is mostly recursion, of which a screenful at each end says enough. */
    uint32_t ends = 24, last;
    while ((last = fold_rows(layout, links, ends)) > max_depth && ends > 3)
        ends /= 2;
    layout->rows = (last < max_depth ? last : max_depth) + 1;

    struct pk_flame_box *boxes = layout->boxes.items;
    uint32_t kept = 1;
    for (size_t i = 1; i < layout->boxes.count; i++) {
        struct pk_flame_box box = boxes[i];
        const struct link *link = &links[i], *parent = &links[box.parent];
        if (link->row == parent->row || link->row > max_depth) {
            links[i].moved_to = parent->moved_to;
            continue;
        }
        if (link->row == max_depth && link->height)
            box.folded = link->height + 1;
        else if (link->before == ends && link->after > ends)
            box.folded = link->after - ends + 1;
        box.parent = parent->moved_to;
        box.row = link->row;
        links[i].moved_to = kept;
        boxes[kept++] = box;
    }
    layout->boxes.count = kept;
    free(links);
    return true;
}

bool pk_flame_layout_build(const struct pk_calltree *calltree, double least, uint32_t max_depth,
                           struct pk_flame_layout *out, struct pk_error *err) {
    *out = (struct pk_flame_layout){.has_negative = has_negative_item(calltree)};
    double *gross = NULL;
    visible_list visible = {0};
    bool can_cancel = out->has_negative || calltree->side_count > 1;
    bool ok = (!can_cancel || measure_gross(calltree, &gross, err)) &&
              find_visible(calltree, gross, least, out, &visible, err) && place_boxes(calltree, &visible, out, err);
    free(gross);
    pk_vec_free(&visible);
    out->rows = out->depth + 1;
    return ok && (out->depth <= max_depth || fold(out, max_depth, err));
}

bool pk_flame_rows_in_sight(const struct pk_flame_layout *layout, uint32_t *rows, struct pk_error *err) {
    /* Above the last row that is a quarter full, a tower gets 8 rows, and 2 more for each hundredth of the width. */
    enum { FREE_ROWS = 8, ROWS_PER_WIDTH = 200, FEWEST_CUT = 4 };
    double *covers;
    if (!pk_array_new(covers, layout->rows, err))
        return false;
    for (size_t i = 0; i < layout->boxes.count; i++)
        covers[layout->boxes.items[i].row] += layout->boxes.items[i].size;
    uint32_t wide = 0, row = 1;
    for (; row < layout->rows && row <= wide + FREE_ROWS + covers[row] * ROWS_PER_WIDTH; row++)
        wide = covers[row] >= 0.25 ? row : wide;
    *rows = row + FEWEST_CUT > layout->rows ? layout->rows : row;
    free(covers);
    return true;
}

void pk_flame_layout_fini(struct pk_flame_layout *layout) {
    pk_vec_free(&layout->boxes);
}
