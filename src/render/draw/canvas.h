/* A Cairo surface that becomes an SVG, PNG or PDF file. Coordinates are CSS pixels; a PNG has two dots to the pixel
 * unless that would make it huge. The same drawing gives the same bytes. Failure is sticky until pk_canvas_finish. */
#ifndef PK_RENDER_DRAW_CANVAS_H
#define PK_RENDER_DRAW_CANVAS_H

#include "render/draw/captions.h"
#include "render/draw/label.h"
#include "render/format.h"

#include <cairo.h>

struct pk_canvas {
    cairo_t *cr;
    enum pk_format format;
    struct pk_out file;    /* what Cairo has written */
    struct pk_out words;   /* all the text that was drawn, a line each */
    struct pk_out scratch; /* for one text */
};

enum pk_font { PK_FONT_SANS, PK_FONT_BOLD, PK_FONT_MONO, PK_FONT_MONO_ITALIC };
enum pk_anchor { PK_ANCHOR_START, PK_ANCHOR_MIDDLE, PK_ANCHOR_END };

/* Ends `captions`, starts a white page as large as they say, and draws them. The canvas must not move. On failure,
 * there is nothing to release. */
PK_MUST_USE bool pk_canvas_open(struct pk_canvas *canvas, enum pk_format format, struct pk_captions *captions,
                                struct pk_error *err);
/* Writes the file to `out` and releases the canvas, on failure too. Cairo draws an SVG's text as outlines, so the words
 * are repeated in its <desc>, for screen readers and for grep. */
PK_MUST_USE bool pk_canvas_finish(struct pk_canvas *canvas, struct pk_out *out, struct pk_error *err);

void pk_canvas_colour(struct pk_canvas *canvas, pk_colour colour);
void pk_canvas_fill_rect(struct pk_canvas *canvas, pk_colour colour, double x, double y, double width, double height);
/* Strokes the current path. `dash_px` is 0 for a solid line. */
void pk_canvas_stroke(struct pk_canvas *canvas, pk_colour colour, double line_px, double dash_px);
void pk_canvas_line(struct pk_canvas *canvas, pk_colour colour, double x0, double y0, double x1, double y1);

void pk_canvas_font(struct pk_canvas *canvas, enum pk_font font, double size_px);
/* These take any bytes, and show what is not printable as pk_escape_plain does. `y` is the baseline. */
double pk_canvas_text_width(struct pk_canvas *canvas, const char *text);
void pk_canvas_text(struct pk_canvas *canvas, pk_colour colour, double x, double y, enum pk_anchor anchor,
                    const char *text);
/* Shortens `name` until it fits `width_px` in the current font. The result is `name` or lies in `scratch`. */
const char *pk_canvas_fit(struct pk_canvas *canvas, pk_fit_fn *fit, struct pk_out *scratch, const char *name,
                          double width_px);

#endif
