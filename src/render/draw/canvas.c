#include "render/draw/canvas.h"

#include "base/escape.h"
#include "base/utf8.h"

#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <math.h>

#define POINTS_PER_PX 0.75
#define MAX_PNG_SIDE 32767.0 /* Cairo's limit */
#define MAX_PNG_DOTS 16e6    /* four bytes each */

#ifdef __SANITIZE_ADDRESS__
/* Fontconfig keeps its patterns behind offsets, which the leak checker does not take for pointers. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
__attribute__((visibility("default"))) const char *__lsan_default_options(void);

const char *__lsan_default_suppressions(void) {
    return "leak:libfontconfig.so";
}

const char *__lsan_default_options(void) {
    return "print_suppressions=0";
}
#endif

static cairo_status_t collect(void *file, const unsigned char *bytes, unsigned length) {
    pk_out_bytes(file, bytes, length);
    return ((struct pk_out *)file)->failure ? CAIRO_STATUS_NO_MEMORY : CAIRO_STATUS_SUCCESS;
}

static cairo_surface_t *new_surface(struct pk_canvas *canvas, double width, double height, double *scale) {
    cairo_surface_t *surface;
    if (canvas->format == PK_FORMAT_PNG) {
        *scale = fmin(2, fmin(MAX_PNG_SIDE / fmax(width, height), sqrt(MAX_PNG_DOTS / (width * height))));
        surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, (int)(width * *scale), (int)(height * *scale));
    } else if (canvas->format == PK_FORMAT_PDF) {
        *scale = POINTS_PER_PX;
        surface = cairo_pdf_surface_create_for_stream(collect, &canvas->file, width * *scale, height * *scale);
        /* Cairo leaves out a date that it cannot read. Left alone, it would write the time of day. */
        cairo_pdf_surface_set_metadata(surface, CAIRO_PDF_METADATA_CREATE_DATE, "");
        cairo_pdf_surface_set_metadata(surface, CAIRO_PDF_METADATA_CREATOR, "profkit");
    } else {
        *scale = 1;
        surface = cairo_svg_surface_create_for_stream(collect, &canvas->file, width, height);
        cairo_svg_surface_set_document_unit(surface, CAIRO_SVG_UNIT_PX);
    }
    return surface;
}

static void draw_caption(struct pk_canvas *canvas, const struct pk_caption *caption) {
    double x = caption->x - PK_SWATCH_GAP_PX - PK_SWATCH_PX, top = caption->y + 1 - PK_SWATCH_HEIGHT_PX;
    if (caption->swatch == PK_SWATCH_FILL || caption->swatch == PK_SWATCH_OUTLINED)
        pk_canvas_fill_rect(canvas, caption->swatch_colour, x, top, PK_SWATCH_PX, PK_SWATCH_HEIGHT_PX);
    if (caption->swatch == PK_SWATCH_OUTLINED) {
        cairo_rectangle(canvas->cr, x, top, PK_SWATCH_PX, PK_SWATCH_HEIGHT_PX);
        pk_canvas_stroke(canvas, PK_COLOUR_INK, 0.75, 3);
    } else if (caption->swatch == PK_SWATCH_LINE || caption->swatch == PK_SWATCH_DASHES) {
        cairo_move_to(canvas->cr, x, caption->y - 4);
        cairo_rel_line_to(canvas->cr, PK_SWATCH_PX, 0);
        pk_canvas_stroke(canvas, caption->swatch_colour, 1.5, caption->swatch == PK_SWATCH_DASHES ? 5 : 0);
    }
    pk_canvas_font(canvas, caption->bold ? PK_FONT_BOLD : PK_FONT_SANS, caption->size_px);
    pk_canvas_text(canvas, caption->ink, caption->x, caption->y, PK_ANCHOR_START, caption->text);
}

bool pk_canvas_open(struct pk_canvas *canvas, enum pk_format format, struct pk_captions *captions,
                    struct pk_error *err) {
    pk_captions_end(captions);
    if (!pk_captions_check(captions, err))
        return false;
    *canvas = (struct pk_canvas){.format = format};
    double scale;
    cairo_surface_t *surface = new_surface(canvas, captions->width, ceil(captions->bottom) + PK_MARGIN_PX, &scale);
    canvas->cr = cairo_create(surface);
    cairo_surface_destroy(surface);
    cairo_scale(canvas->cr, scale, scale);
    /* Without hinting, text has the same width in all three formats. */
    cairo_font_options_t *options = cairo_font_options_create();
    cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_NONE);
    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    cairo_set_font_options(canvas->cr, options);
    cairo_font_options_destroy(options);
    cairo_set_line_join(canvas->cr, CAIRO_LINE_JOIN_ROUND);
    pk_canvas_colour(canvas, PK_COLOUR_PAPER);
    cairo_paint(canvas->cr);
    for (size_t i = 0; i < captions->items.count; i++)
        draw_caption(canvas, &captions->items.items[i]);
    if (format == PK_FORMAT_SVG)
        pk_captions_write_notes(captions, &canvas->words);
    return true;
}

/* Copies the SVG with a description as its first element. Cairo numbers its one group by a count of the process's
 * surfaces, so that id is dropped. */
static void write_svg(struct pk_canvas *canvas, struct pk_out *out) {
    const char *rest = pk_out_text(&canvas->file).at;
    const char *root = strstr(rest, "<svg"), *root_end = root ? strchr(root, '>') : NULL;
    if (root_end) {
        pk_out_bytes(out, rest, (size_t)(root_end + 1 - rest));
        pk_out_printf(out, "\n<desc>\n%s</desc>", pk_out_text(&canvas->words).at);
        rest = root_end + 1;
    }
    const char *id = strstr(rest, "<g id=\"surface"), *id_end = id ? strchr(id, '>') : NULL;
    if (id_end) {
        pk_out_bytes(out, rest, (size_t)(id - rest) + strlen("<g"));
        rest = id_end;
    }
    pk_out_string(out, rest);
}

bool pk_canvas_finish(struct pk_canvas *canvas, struct pk_out *out, struct pk_error *err) {
    cairo_surface_t *surface = cairo_get_target(canvas->cr);
    cairo_status_t status = cairo_status(canvas->cr);
    if (!status && canvas->format == PK_FORMAT_PNG)
        status = cairo_surface_write_to_png_stream(surface, collect, &canvas->file);
    cairo_surface_finish(surface);
    if (!status)
        status = cairo_surface_status(surface);
    if (!status && canvas->format == PK_FORMAT_SVG)
        write_svg(canvas, out);
    else if (!status)
        pk_out_bytes(out, canvas->file.bytes.items, canvas->file.bytes.count);
    if (canvas->file.failure || canvas->words.failure || canvas->scratch.failure)
        status = CAIRO_STATUS_NO_MEMORY;
    cairo_destroy(canvas->cr);
    pk_out_fini(&canvas->file);
    pk_out_fini(&canvas->words);
    pk_out_fini(&canvas->scratch);
    return !status || pk_fail(err, PK_E_IO, "cannot draw the picture: %s", cairo_status_to_string(status));
}

void pk_canvas_colour(struct pk_canvas *canvas, pk_colour colour) {
    cairo_set_source_rgb(canvas->cr, (colour >> 16 & 0xff) / 255.0, (colour >> 8 & 0xff) / 255.0,
                         (colour & 0xff) / 255.0);
}

void pk_canvas_fill_rect(struct pk_canvas *canvas, pk_colour colour, double x, double y, double width, double height) {
    pk_canvas_colour(canvas, colour);
    cairo_rectangle(canvas->cr, x, y, width, height);
    cairo_fill(canvas->cr);
}

void pk_canvas_stroke(struct pk_canvas *canvas, pk_colour colour, double line_px, double dash_px) {
    pk_canvas_colour(canvas, colour);
    cairo_set_line_width(canvas->cr, line_px);
    cairo_set_dash(canvas->cr, (double[]){dash_px, dash_px * 2 / 3}, dash_px > 0 ? 2 : 0, 0);
    cairo_stroke(canvas->cr);
}

void pk_canvas_line(struct pk_canvas *canvas, pk_colour colour, double x0, double y0, double x1, double y1) {
    cairo_move_to(canvas->cr, x0, y0);
    cairo_line_to(canvas->cr, x1, y1);
    pk_canvas_stroke(canvas, colour, 1, 0);
}

void pk_canvas_font(struct pk_canvas *canvas, enum pk_font font, double size_px) {
    cairo_select_font_face(canvas->cr, font >= PK_FONT_MONO ? "monospace" : "sans-serif",
                           font == PK_FONT_MONO_ITALIC ? CAIRO_FONT_SLANT_ITALIC : CAIRO_FONT_SLANT_NORMAL,
                           font == PK_FONT_BOLD ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(canvas->cr, size_px);
}

/* One of Unicode's noncharacters would put Cairo in an error state for good. */
static const char *drawable(struct pk_canvas *canvas, const char *text) {
    pk_out_clear(&canvas->scratch);
    for (struct pk_text rest = pk_text_of(text); rest.length;) {
        uint32_t character = pk_utf8_take(&rest);
        char bytes[8];
        if (!pk_utf8_is_printable(character))
            pk_out_bytes(&canvas->scratch, bytes, pk_utf8_escape(character, bytes));
        else if ((character & 0xfffe) == 0xfffe || (character >= 0xfdd0 && character <= 0xfdef))
            pk_out_char(&canvas->scratch, '?');
        else
            pk_out_bytes(&canvas->scratch, bytes, pk_utf8_encode(character, bytes));
    }
    return pk_out_text(&canvas->scratch).at;
}

double pk_canvas_text_width(struct pk_canvas *canvas, const char *text) {
    cairo_text_extents_t extents;
    cairo_text_extents(canvas->cr, drawable(canvas, text), &extents);
    return extents.x_advance;
}

void pk_canvas_text(struct pk_canvas *canvas, pk_colour colour, double x, double y, enum pk_anchor anchor,
                    const char *text) {
    if (anchor != PK_ANCHOR_START)
        x -= pk_canvas_text_width(canvas, text) / (anchor == PK_ANCHOR_MIDDLE ? 2 : 1);
    pk_canvas_colour(canvas, colour);
    cairo_move_to(canvas->cr, x, y);
    cairo_show_text(canvas->cr, drawable(canvas, text));
    cairo_new_path(canvas->cr);
    if (canvas->format == PK_FORMAT_SVG) {
        pk_escape_xml(&canvas->words, text);
        pk_out_char(&canvas->words, '\n');
    }
}

const char *pk_canvas_fit(struct pk_canvas *canvas, pk_fit_fn *fit, struct pk_out *scratch, const char *name,
                          double width_px) {
    /* No font that we use has an average letter narrower than this. */
    const double narrowest_px = 4;
    for (size_t columns = (size_t)(fmax(width_px, 0) / narrowest_px); columns > 1; columns -= 1 + columns / 32) {
        const char *fitted = fit(scratch, name, columns);
        if (pk_canvas_text_width(canvas, fitted) <= width_px)
            return fitted;
    }
    return "";
}
