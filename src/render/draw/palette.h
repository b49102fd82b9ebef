/* Every colour of the pictures. Hues are from Paul Tol's "light" scheme, which stays distinct under the common kinds of
 * colour blindness and carries black text. Change is orange against blue. A colour depends only on the arguments. */
#ifndef PK_RENDER_DRAW_PALETTE_H
#define PK_RENDER_DRAW_PALETTE_H

#include "model/run.h"

typedef uint32_t pk_colour; /* 0xRRGGBB: print it with "#%06x" */

enum {
    PK_COLOUR_PAPER = 0xffffff,
    PK_COLOUR_INK = 0x1a1a1a,
    PK_COLOUR_FAINT_INK = 0x595959,
    PK_COLOUR_NOTE_INK = 0x8a4500,
    PK_COLOUR_GRID = 0xe6e6e6,
    PK_COLOUR_NEUTRAL = 0xdddddd, /* "other", the root, and what did not change */
    PK_COLOUR_GROWTH = 0xf07842,
    PK_COLOUR_SHRINKAGE = 0x4f9de0,
    PK_COLOUR_MATCH = 0xe066e0,
    PK_COLOUR_COUNTER = 0x332288, /* lines that are drawn over bands, or beside them */
    PK_COLOUR_BASE = 0x882255,
};

/* `share` of the way from `from` to `to`. */
pk_colour pk_colour_mix(pk_colour from, pk_colour to, double share);

/* For the bands of a chart, by rank. After eight, the hues come round again in another shade. */
pk_colour pk_palette_series(size_t index);

/* The package that a name states: "net/http" for "net/http.(*conn).serve", "std" for "std::sort<T>". Empty if none. */
struct pk_text pk_palette_package(const char *name);
/* The hue comes from the name's package, else the frame's module or file, else the name's first word. The shade comes
 * from the name. `run` and `frame` may be NULL. */
pk_colour pk_palette_frame(const char *name, const struct pk_run *run, const struct pk_frame *frame);
/* The paler form of a frame's colour, for where it was inlined. */
pk_colour pk_palette_inlined(pk_colour colour);
/* Orange for growth and blue for shrinkage; pale unless `significant`. */
pk_colour pk_palette_change(bool grew, bool significant);

#endif
