/* A flame graph laid out on its page, and how each box looks: what the SVG writer and Cairo both draw. */
#ifndef PK_RENDER_FLAME_PAGE_H
#define PK_RENDER_FLAME_PAGE_H

#include "render/draw/captions.h"
#include "render/flame/flame.h"
#include "render/flame/layout.h"

enum { PK_FLAME_ROW_PX = 17, PK_FLAME_BOX_PX = 16, PK_FLAME_FONT_PX = 11, PK_FLAME_BASELINE_PX = 12 };
enum { PK_FLAME_INDENT_PX = 3, PK_FLAME_TOOLBAR_PX = 26 };
#define PK_FLAME_COLUMN_PX 6.63 /* monospaced fonts advance by at most 0.602 em */
#define PK_FLAME_THIN_PX 2.0    /* a narrower box gets no border, which would hide it */

struct pk_flame_page {
    const struct pk_flame_spec *spec;
    struct pk_flame_layout layout;
    struct pk_captions captions;
    double top, bottom; /* of the rows */
    bool by_function;   /* whether frames are named by their functions */
    /* By key, filled in when the first box needs it. */
    struct pk_flame_key {
        const char *name; /* of a length that is fit to repeat in many boxes */
        pk_colour colour;
        bool is_function;
    } * keys;
    /* Most boxes are small and have one of a few weights, so the latest amounts are kept, by a hash of the weight. */
    struct pk_flame_amount {
        pk_weight weight;
        struct pk_amount amount;
    } amounts[256];
    struct pk_arena arena;
    struct pk_out scratch; /* its failure is the page's */
};

struct pk_flame_look {
    double x, y, width;
    pk_colour fill;
    double change; /* the share of the width, from the left, that is drawn in `change_fill` */
    pk_colour change_fill;
    bool function; /* rather than a file, a thread or the like */
    bool inlined, gone;
    const char *name, *label; /* unescaped, and valid until the next look. The label fits the box and may be empty. */
};

struct pk_flame_look pk_flame_look(struct pk_flame_page *page, const struct pk_flame_box *box);

void pk_flame_write_svg(struct pk_out *out, struct pk_flame_page *page);

#endif
