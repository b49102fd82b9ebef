/* Where the boxes of a flame graph go, in shares of its width and in rows.
 *
 * A box is as wide as its cumulative weight. Where weights can cancel (a comparison, or negative growth), each stack
 * counts with the largest size that it has on any side. So what vanished keeps its width, and children always fit. */
#ifndef PK_RENDER_FLAME_LAYOUT_H
#define PK_RENDER_FLAME_LAYOUT_H

#include "report/stacks/calltree.h"

struct pk_flame_box {
    uint32_t node;   /* of the call tree */
    uint32_t parent; /* a box that comes earlier; 0 for the root too */
    uint32_t row;
    uint32_t folded; /* if not 0, the box stands for this many levels of frames, from `node` on */
    double start, size;
    pk_weight self[2]; /* by side */
};

struct pk_flame_layout {
    PK_VEC(struct pk_flame_box) boxes; /* the root first; siblings by name */
    uint32_t rows;
    uint32_t depth;    /* of the deepest stack that is wide enough to draw, before folding */
    double whole;      /* the weight that the full width stands for */
    bool has_negative; /* whether a stack's weight is below zero */
    bool pruned;       /* whether frames were too narrow to get a box */
};

enum { PK_FLAME_MIN_DEPTH = 8 };

/* Frames narrower than the share `least` get no box. Stacks are folded to at most `max_depth` rows above the root:
 * first the middle of long stretches that do not branch, then whatever is still too deep. On failure too, release
 * `out` with pk_flame_layout_fini. */
PK_MUST_USE bool pk_flame_layout_build(const struct pk_calltree *calltree, double least, uint32_t max_depth,
                                       struct pk_flame_layout *out, struct pk_error *err);
void pk_flame_layout_fini(struct pk_flame_layout *layout);

/* The number of rows that are worth their height: those of the wide part, and of a tower above it the more, the wider
 * it is. */
PK_MUST_USE bool pk_flame_rows_in_sight(const struct pk_flame_layout *layout, uint32_t *rows, struct pk_error *err);

#endif
