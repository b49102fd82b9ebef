/* Flame graphs: an interactive SVG, or the same picture as PNG or PDF. */
#ifndef PK_RENDER_FLAME_FLAME_H
#define PK_RENDER_FLAME_FLAME_H

#include "render/format.h"
#include "report/diff/tree.h"

struct pk_flame_spec {
    const struct pk_calltree *calltree;
    /* Set for a picture of the change between two runs: */
    const struct pk_diff_tree *diff; /* which holds `calltree` */
    const char *per;                 /* for after an amount, such as " per second" */
    const char *verdict;             /* a sentence on the change as a whole, or NULL */

    const struct pk_notes *notes;
    const char *title; /* or NULL */
    bool inverted;     /* whether the tree was turned round. Its root is then drawn at the top. */
    double width_px, min_width_px;
    uint32_t max_depth;
};

/* The share of the whole below which a frame is not drawn. */
double pk_flame_least(double width_px, double min_width_px);

PK_MUST_USE bool pk_flame_write(struct pk_out *out, enum pk_format format, const struct pk_flame_spec *spec,
                                struct pk_error *err);

#endif
