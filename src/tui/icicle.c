#include "tui/icicle.h"

#include <math.h>

/* With a base, a box is coloured if it changed by this fraction. */
enum { CHANGE_FRACTION = 10 };

static const struct pk_icicle_box *box_of(const struct pk_icicle *icicle, uint32_t node) {
    for (size_t i = 0; i < icicle->boxes.count; i++)
        if (icicle->boxes.items[i].node == node)
            return &icicle->boxes.items[i];
    return NULL;
}

static bool add_children(struct pk_icicle *icicle, struct pk_tui_tree *tree, struct pk_icicle_box parent,
                         struct pk_error *err) {
    struct pk_tui_children children = pk_tui_tree_children(tree, parent.node);
    /* Children can outweigh their parent, where weights have both signs or there is a base. */
    double sum = 0;
    for (size_t i = 0; i < children.count; i++)
        sum += (double)pk_tui_tree_size(tree, children.nodes[i]);
    double scale = (parent.right - parent.left) / fmax(fmax(sum, 1), (double)pk_tui_tree_size(tree, parent.node));
    struct pk_icicle_box box = {.depth = parent.depth + 1, .right = parent.left};
    for (size_t i = 0; i < children.count; i++) {
        box.node = children.nodes[i];
        box.left = box.right;
        box.right += scale * (double)pk_tui_tree_size(tree, box.node);
        if (box.right - box.left < 1)
            break;
        if (!pk_vec_push(&icicle->boxes, box, err))
            return false;
    }
    return true;
}

static bool place_boxes(struct pk_icicle *icicle, struct pk_tui_tree *tree, uint32_t root, struct pk_error *err) {
    uint32_t depth = 0;
    for (uint32_t node = root; node; node = pk_tui_tree_parent(tree, node))
        depth++;
    icicle->boxes.count = 0;
    if (!pk_vec_extend(&icicle->boxes, depth + 1, err))
        return false;
    for (uint32_t node = root, row = depth + 1; row--; node = pk_tui_tree_parent(tree, node))
        icicle->boxes.items[row] = (struct pk_icicle_box){node, row, 0, pk_screen_columns()};
    for (size_t i = depth; i < icicle->boxes.count; i++)
        if (!add_children(icicle, tree, icicle->boxes.items[i], err))
            return false;
    return true;
}

bool pk_icicle_lay_out(struct pk_icicle *icicle, struct pk_tui_tree *tree, uint32_t *root, uint32_t cursor,
                       struct pk_error *err) {
    return place_boxes(icicle, tree, *root, err) &&
           (box_of(icicle, cursor) || place_boxes(icicle, tree, *root = cursor, err));
}

static enum pk_look look_of(const struct pk_tui_tree *tree, struct pk_icicle_box box, size_t place_in_row) {
    if (tree->calltree.side_count == 1)
        return PK_LOOK_BOX + (box.depth % 2 * 2 + place_in_row % 2) % PK_BOX_LOOKS;
    pk_weight change =
        tree->calltree.sides[PK_SIDE_NEW].cum[box.node] - tree->calltree.sides[PK_SIDE_BASE].cum[box.node];
    if (pk_weight_abs(change) * CHANGE_FRACTION < pk_tui_tree_size(tree, box.node))
        return PK_LOOK_PLAIN;
    return change > 0 ? PK_LOOK_GREW : PK_LOOK_SHRANK;
}

void pk_icicle_draw(struct pk_icicle *icicle, const struct pk_tui_tree *tree, uint32_t cursor, struct pk_area area) {
    const struct pk_icicle_box *boxes = icicle->boxes.items;
    icicle->rows.cursor = box_of(icicle, cursor)->depth;
    /* Half of the area is for what the chosen box calls. */
    pk_scroll_settle(&icicle->rows, SIZE_MAX / 2, (struct pk_area){area.top, area.height / 2 + 1});
    for (size_t i = 0, place = 0; i < icicle->boxes.count; i++) {
        place = i && boxes[i].depth == boxes[i - 1].depth ? place + 1 : 0;
        int row = (int)boxes[i].depth - (int)icicle->rows.first, left = (int)lround(boxes[i].left);
        if (row < 0 || row >= area.height)
            continue;
        enum pk_look look = look_of(tree, boxes[i], place);
        const char *edge = look == PK_LOOK_GREW ? "+" : look == PK_LOOK_SHRANK ? "-" : "▏";
        look = boxes[i].node == cursor ? PK_LOOK_CURSOR : look;
        pk_screen_put(area.top + row, left, 1, look, edge);
        pk_screen_put_label(area.top + row, left + 1, (int)lround(boxes[i].right) - left - 1, look,
                            boxes[i].node ? pk_calltree_name(&tree->calltree, boxes[i].node) : "all");
    }
}

static const struct pk_icicle_box *box_at(const struct pk_icicle *icicle, ptrdiff_t depth, long column) {
    for (const struct pk_icicle_box *box = icicle->boxes.items; box < icicle->boxes.items + icicle->boxes.count; box++)
        if (box->depth == depth && lround(box->left) <= column && column < lround(box->right))
            return box;
    return NULL;
}

bool pk_icicle_move(const struct pk_icicle *icicle, uint32_t *cursor, struct pk_area area, struct pk_keystroke stroke) {
    const struct pk_icicle_box *at = box_of(icicle, *cursor), *first = icicle->boxes.items, *to;
    if (stroke.key == PK_KEY_UP || stroke.key == 'k')
        to = box_at(icicle, (ptrdiff_t)at->depth - 1, lround(at->left));
    else if (stroke.key == PK_KEY_DOWN || stroke.key == 'j')
        to = box_at(icicle, at->depth + 1, lround(at->left));
    else if (stroke.key == PK_KEY_LEFT)
        to = at > first && at[-1].depth == at->depth ? at - 1 : NULL;
    else if (stroke.key == PK_KEY_RIGHT)
        to = at + 1 < first + icicle->boxes.count && at[1].depth == at->depth ? at + 1 : NULL;
    else if (stroke.key == 'g' || stroke.key == PK_KEY_HOME)
        to = first;
    else if (stroke.key == PK_KEY_PRESS && stroke.row >= area.top && stroke.row < area.top + area.height)
        to = box_at(icicle, (ptrdiff_t)icicle->rows.first + stroke.row - area.top, stroke.column);
    else
        return false;
    *cursor = to ? to->node : *cursor;
    return to || stroke.key != PK_KEY_PRESS;
}
