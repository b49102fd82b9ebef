/* Every colour of the pictures. A chart's are from Paul Tol's "light" scheme, which stays distinct under the common
 * kinds of colour blindness and carries black text. Change is orange against blue. A colour depends only on the
 * arguments. */
#ifndef PK_RENDER_DRAW_PALETTE_H
#define PK_RENDER_DRAW_PALETTE_H

#include "render/draw/origin.h"

typedef uint32_t pk_colour; /* 0xRRGGBB: print it with "#%06x" */

enum {
    PK_COLOUR_PAPER = 0xffffff,
    PK_COLOUR_INK = 0x1a1a1a,
    PK_COLOUR_FAINT_INK = 0x595959,
    PK_COLOUR_NOTE_INK = 0x737373,
    PK_COLOUR_GRID = 0xe6e6e6,
    PK_COLOUR_NEUTRAL = 0xdddddd, /* "other", the root, and what did not change */
    PK_COLOUR_GROWTH = 0xf07842,
    PK_COLOUR_SHRINKAGE = 0x4f9de0,
    PK_COLOUR_HOT = 0xb81d13, /* the heavy paths of a call graph */
    PK_COLOUR_MATCH = 0xe066e0,
    PK_COLOUR_COUNTER = 0x332288, /* lines that are drawn over bands, or beside them */
    PK_COLOUR_BASE = 0x882255,
};

/* `share` of the way from `from` to `to`. */
pk_colour pk_colour_mix(pk_colour from, pk_colour to, double share);

/* For the bands of a chart, by rank. After eight, the hues come round again in another shade. */
pk_colour pk_palette_series(size_t index);

/* The program is warm, and other code cool. This is the middle of an origin's hues, for a legend. */
pk_colour pk_palette_origin(enum pk_origin origin);
/* The name picks one of its origin's hues, so that neighbours seldom have the same. */
pk_colour pk_palette_frame(const char *name, enum pk_origin origin);
#define PK_INLINED_PALENESS 0.5
/* The paler form of a frame's colour, for where it was inlined. */
pk_colour pk_palette_inlined(pk_colour colour);
/* Orange for growth and blue for shrinkage; pale unless `significant`. */
pk_colour pk_palette_change(bool grew, bool significant);

#endif
