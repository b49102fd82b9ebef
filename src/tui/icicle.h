/* A call tree as boxes, the root at the top, each as wide as its weight. */
#ifndef PK_TUI_ICICLE_H
#define PK_TUI_ICICLE_H

#include "tui/dialog.h"
#include "tui/tree.h"

struct pk_icicle_box {
    uint32_t node, depth;
    double left, right; /* in columns */
};

struct pk_icicle {
    PK_VEC(struct pk_icicle_box) boxes; /* row by row, from the left */
    struct pk_scroll rows;
};

/* Lays out `root`, at full width under its ancestors. A `cursor` too narrow to see becomes the root. */
PK_MUST_USE bool pk_icicle_lay_out(struct pk_icicle *icicle, struct pk_tui_tree *tree, uint32_t *root, uint32_t cursor,
                                   struct pk_error *err);
void pk_icicle_draw(struct pk_icicle *icicle, const struct pk_tui_tree *tree, uint32_t cursor, struct pk_area area);
/* Moves the cursor by an arrow key or a click. False for any other key. */
bool pk_icicle_move(const struct pk_icicle *icicle, uint32_t *cursor, struct pk_area area, struct pk_keystroke stroke);

#endif
