/* What a flame graph is to show. */
#ifndef PK_RENDER_FLAME_SPEC_H
#define PK_RENDER_FLAME_SPEC_H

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
    bool trims; /* whether the height follows what is wide enough to see */
};

#endif
