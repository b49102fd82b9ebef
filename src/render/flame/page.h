/* A flame graph laid out on its page, and how each box looks: what the SVG writer and Cairo both draw. */
#ifndef PK_RENDER_FLAME_PAGE_H
#define PK_RENDER_FLAME_PAGE_H

#include "render/draw/captions.h"
#include "render/flame/layout.h"
#include "render/flame/spec.h"

enum { PK_FLAME_ROW_PX = 17, PK_FLAME_BOX_PX = 16, PK_FLAME_FONT_PX = 11, PK_FLAME_BASELINE_PX = 12 };
enum { PK_FLAME_INDENT_PX = 3, PK_FLAME_TOOLBAR_PX = 30 };
#define PK_FLAME_COLUMN_PX 6.63 /* monospaced fonts advance by at most 0.602 em */
#define PK_FLAME_THIN_PX 2.0    /* a narrower box gets no border, which would hide it */

struct pk_flame_page {
    const struct pk_flame_spec *spec;
    struct pk_flame_layout layout;
    struct pk_captions captions;
    double top, bottom; /* of the rows */
    uint32_t rows;      /* that are in sight, the root's included. Boxes beyond them lie outside `top` and `bottom`. */
    enum pk_frame_group group;
    const struct pk_frame **frames; /* by node, where the key's frame may be in another file; or NULL */
    struct pk_flame_words {
        const char *label;     /* NULL if the box is too narrow */
        const char *fold_name; /* of a box that stands for several */
    } * words;                 /* by box */
    /* By key, for those that have a box. */
    struct pk_flame_key {
        const char *name; /* of a length that is fit to repeat in many boxes */
        pk_colour colour;
        enum pk_frame_group group; /* PK_BY_NO_FRAME for a thread or the like */
        enum pk_origin origin;
        uint32_t first_box;
    } * keys;
    struct pk_arena arena;
    struct pk_out scratch; /* its failure is the page's */
};

struct pk_flame_look {
    double x, y, width;
    pk_colour fill;
    double change; /* the share of the width, from the left, that is drawn in `change_fill` */
    pk_colour change_fill;
    enum pk_frame_group group;
    enum pk_origin origin;
    bool inlined, gone;
    const char *name, *label; /* unescaped. The label fits the box and may be empty. */
};

/* Lays out and labels the boxes that are at least the share `least` wide. The caller sets `top` and `bottom`. On
 * failure too, release `page` with pk_flame_page_fini. */
PK_MUST_USE bool pk_flame_page_init(struct pk_flame_page *page, const struct pk_flame_spec *spec, double least,
                                    struct pk_error *err);
void pk_flame_page_fini(struct pk_flame_page *page);

struct pk_flame_look pk_flame_look(const struct pk_flame_page *page, const struct pk_flame_box *box);

static inline bool pk_flame_shows_change(const struct pk_flame_page *page) {
    return page->spec->diff || page->layout.has_negative;
}

/* Whether a second thread pays. */
static inline bool pk_flame_is_large(const struct pk_flame_page *page) {
    return page->layout.boxes.count > 4000;
}

/* Where a dotted line marks the stacks that go on past the rows in sight. */
static inline double pk_flame_edge_y(const struct pk_flame_page *page) {
    return page->spec->inverted ? page->bottom + 1 : page->top - 2;
}

#endif
