#include "render/flame/flame.h"

#include "render/draw/canvas.h"
#include "render/flame/svg.h"

#include <math.h>

double pk_flame_least(double width_px, double min_width_px) {
    return fmin(1, min_width_px / (width_px - 2 * PK_MARGIN_PX));
}

static void add_legend(struct pk_flame_page *page) {
    struct pk_captions *captions = &page->captions;
    bool any_inlined = false, present[PK_ORIGINS] = {false};
    for (size_t i = 0; i < page->layout.boxes.count; i++) {
        struct pk_flame_look look = pk_flame_look(page, &page->layout.boxes.items[i]);
        any_inlined |= look.inlined;
        present[look.origin] = true;
    }
    for (enum pk_origin origin = PK_ORIGIN_PROGRAM; !pk_flame_shows_change(page) && origin < PK_ORIGINS; origin++)
        if (present[origin])
            pk_captions_add_key(captions, PK_SWATCH_FILL, pk_palette_origin(origin), pk_origin_name(origin));
    const struct pk_diff_tree *diff = page->spec->diff;
    bool sure = !diff || diff->tested;
    if (pk_flame_shows_change(page)) {
        pk_captions_add_key(captions, PK_SWATCH_FILL, pk_palette_change(true, sure), sure ? "grew" : "grew (untested)");
        pk_captions_add_key(captions, PK_SWATCH_FILL, pk_palette_change(false, sure),
                            sure ? "shrank" : "shrank (untested)");
        pk_captions_add_key(captions, PK_SWATCH_FILL, PK_COLOUR_NEUTRAL,
                            diff && sure ? "no significant change" : "no net change");
    }
    if (diff)
        pk_captions_add_key(captions, PK_SWATCH_OUTLINED, PK_COLOUR_PAPER, "gone");
    if (any_inlined && pk_flame_shows_change(page))
        pk_captions_add_key(captions, PK_SWATCH_NONE, 0, "italic: inlined");
    else if (any_inlined)
        pk_captions_add_key(captions, PK_SWATCH_FILL, pk_palette_inlined(pk_palette_origin(PK_ORIGIN_PROGRAM)),
                            "pale: inlined");
    if (pk_flame_shows_change(page))
        pk_captions_add(captions, PK_CAPTION_BODY, "%s The darker part of a box is its net change.",
                        diff ? "Each stack is as wide as in the run where it is larger."
                             : "Width is growth and shrinkage together.");
}

static void add_heading(struct pk_flame_page *page) {
    const struct pk_flame_spec *spec = page->spec;
    struct pk_captions *captions = &page->captions;
    const struct pk_calltree_side *sides = spec->calltree->sides;
    bool compared = spec->diff != NULL;
    if (spec->title)
        pk_captions_add(captions, PK_CAPTION_TITLE, "%s", spec->title);
    else
        pk_captions_add(captions, PK_CAPTION_TITLE, "%s%s%s", pk_measure_heading(sides[PK_SIDE_NEW].selection->measure),
                        compared ? ": what changed" : "", spec->inverted ? ", by leaf and then caller" : "");
    if (compared)
        pk_captions_add_selection(captions, "Base: ", sides[PK_SIDE_BASE].selection);
    pk_captions_add_selection(captions, compared ? "New: " : "", sides[PK_SIDE_NEW].selection);
    if (spec->verdict)
        pk_captions_add(captions, PK_CAPTION_BODY, "%s", spec->verdict);
    if (page->layout.whole <= 0)
        pk_captions_add(captions, PK_CAPTION_BODY, "There is nothing to draw: no selected stack has any weight.");
    add_legend(page);
}

static void add_notes(struct pk_flame_page *page) {
    const struct pk_flame_spec *spec = page->spec;
    struct pk_captions *captions = &page->captions;
    if (spec->calltree->cut_depth)
        pk_captions_add(captions, PK_CAPTION_NOTE,
                        "Note: Only the innermost %s frames of each stack are drawn. --min-width=0 draws all, slowly.",
                        pk_format_amount(pk_weight_of_unsigned(spec->calltree->cut_depth), PK_UNIT_COUNT).text);
    pk_captions_add_notes(captions, spec->notes);
    if (page->layout.depth > spec->max_depth)
        pk_captions_add(captions, PK_CAPTION_NOTE,
                        "Note: Stacks are up to %s frames deep, so stretches of them are "
                        "folded into one box each. --max-depth sets the limit.",
                        pk_format_amount(pk_weight_of(page->layout.depth), PK_UNIT_COUNT).text);
    if (page->rows < page->layout.rows)
        pk_captions_add(captions, PK_CAPTION_NOTE,
                        "Note: Narrow stacks go on past the dotted edge; --max-depth=%u draws all.",
                        page->layout.rows - 1);
}

static void draw_box(struct pk_canvas *canvas, const struct pk_flame_look *look) {
    pk_canvas_fill_rect(canvas, look->fill, look->x, look->y, look->width, PK_FLAME_BOX_PX);
    if (look->change > 0)
        pk_canvas_fill_rect(canvas, look->change_fill, look->x, look->y, look->width * look->change, PK_FLAME_BOX_PX);
    if (look->width >= PK_FLAME_THIN_PX) {
        cairo_rectangle(canvas->cr, look->x, look->y, look->width, PK_FLAME_BOX_PX);
        pk_canvas_stroke(canvas, look->gone ? PK_COLOUR_INK : PK_COLOUR_PAPER, 0.75, look->gone ? 3 : 0);
    }
    if (*look->label) {
        pk_canvas_font(canvas, look->inlined ? PK_FONT_MONO_ITALIC : PK_FONT_MONO, PK_FLAME_FONT_PX);
        pk_canvas_text(canvas, PK_COLOUR_INK, look->x + PK_FLAME_INDENT_PX, look->y + PK_FLAME_BASELINE_PX,
                       PK_ANCHOR_START, look->label);
    }
}

static bool draw(struct pk_out *out, enum pk_format format, struct pk_flame_page *page, struct pk_error *err) {
    if (format == PK_FORMAT_SVG) {
        pk_flame_write_svg(out, page);
        return true;
    }
    struct pk_canvas canvas;
    if (!pk_canvas_open(&canvas, format, &page->captions, err))
        return false;
    for (size_t i = 0; i < page->layout.boxes.count; i++) {
        const struct pk_flame_box *box = &page->layout.boxes.items[i];
        struct pk_flame_look look = pk_flame_look(page, box);
        if (box->row < page->rows) {
            draw_box(&canvas, &look);
        } else if (box->row == page->rows) {
            cairo_move_to(canvas.cr, look.x, pk_flame_edge_y(page));
            cairo_rel_line_to(canvas.cr, look.width, 0);
            pk_canvas_stroke(&canvas, PK_COLOUR_FAINT_INK, 2, 2);
        }
    }
    return pk_canvas_finish(&canvas, out, err);
}

bool pk_flame_write(struct pk_out *out, enum pk_format format, const struct pk_flame_spec *spec, struct pk_error *err) {
    struct pk_flame_page page;
    bool ok = pk_flame_page_init(&page, spec, pk_flame_least(spec->width_px, spec->min_width_px), err);
    if (ok) {
        add_heading(&page);
        add_notes(&page);
        /* The script puts its controls above the rows. */
        page.top = page.captions.bottom + (format == PK_FORMAT_SVG ? PK_FLAME_TOOLBAR_PX : PK_MARGIN_PX);
        page.captions.bottom = page.bottom = page.top + page.rows * PK_FLAME_ROW_PX;
        ok =
            draw(out, format, &page, err) && pk_captions_check(&page.captions, err) && pk_out_flush(&page.scratch, err);
    }
    pk_flame_page_fini(&page);
    return ok;
}
