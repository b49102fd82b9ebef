#include "render/flame/page.h"

#include "base/utf8.h"
#include "render/draw/canvas.h"
#include "render/draw/label.h"
#include "render/shorten.h"

#include <math.h>

enum { MAX_NAME_COLUMNS = 2000, MIN_LABEL_COLUMNS = 3 };

double pk_flame_least(double width_px, double min_width_px) {
    return fmin(1, min_width_px / (width_px - 2 * PK_MARGIN_PX));
}

/* Running out of memory here fails the page. */
static const char *kept(struct pk_flame_page *page, const char *text) {
    const char *copy = pk_arena_copy(&page->arena, text, strlen(text));
    if (!copy)
        pk_out_fail_memory(&page->scratch);
    return copy ? copy : "";
}

/* "… 1,234 frames …", "… 1,234 …" or "…": part of the number would mislead. */
static const char *name_fold(struct pk_flame_page *page, const struct pk_flame_box *box, size_t columns) {
    struct pk_amount count = pk_format_amount(pk_weight_of(box->folded), PK_UNIT_COUNT);
    for (size_t brief = 0; brief < 2; brief++) {
        pk_out_clear(&page->scratch);
        pk_out_printf(&page->scratch, "… %s%s …", count.text, brief ? "" : " frames");
        if (pk_utf8_width(pk_out_text(&page->scratch)) <= columns)
            return pk_out_text(&page->scratch).at;
    }
    return "…";
}

static struct pk_flame_key describe(struct pk_flame_page *page, const struct pk_flame_box *box) {
    const struct pk_calltree *calltree = page->spec->calltree;
    if (box->folded)
        return (struct pk_flame_key){kept(page, name_fold(page, box, SIZE_MAX)), PK_COLOUR_NEUTRAL, false};
    if (!box->node)
        return (struct pk_flame_key){"all", PK_COLOUR_NEUTRAL, false};
    uint32_t id = calltree->tree.nodes.items[box->node].key;
    struct pk_flame_key *key = &page->keys[id];
    if (!key->name) {
        struct pk_text name = pk_strtab_text(&calltree->names, id);
        key->name = name.length <= MAX_NAME_COLUMNS ? name.at
                                                    : kept(page, pk_shorten(&page->scratch, name.at, MAX_NAME_COLUMNS));
        key->colour = pk_palette_frame(key->name, calltree->runs.items[id], calltree->frames.items[id]);
        key->is_function = calltree->frames.items[id] && page->by_function;
    }
    return *key;
}

/* The part of a box that changed is coloured, on the scale of the whole picture. The rest is tinted. */
static void colour_change(const struct pk_flame_page *page, const struct pk_flame_box *box,
                          struct pk_flame_look *look) {
    const struct pk_calltree *calltree = page->spec->calltree;
    const struct pk_diff_tree *diff = page->spec->diff;
    pk_weight now = calltree->sides[PK_SIDE_NEW].cum[box->node];
    pk_weight before = diff ? calltree->sides[PK_SIDE_BASE].cum[box->node] : 0;
    look->gone = before && !now;
    if (now == before ||
        (diff && diff->changes[box->node] != PK_NODE_GREW && diff->changes[box->node] != PK_NODE_SHRANK))
        return;
    bool significant = !diff || diff->tested;
    look->change = fmin(1, fabs(pk_weight_real(now - before)) / (box->size * page->layout.whole));
    look->change_fill = pk_palette_change(now > before, significant);
    if (look->change > 1 - 1e-9) {
        look->fill = look->change_fill;
        look->change = 0;
    } else {
        look->fill = pk_colour_mix(look->change_fill, PK_COLOUR_PAPER, significant ? 0.75 : 0.6);
    }
}

static bool shows_change(const struct pk_flame_page *page) {
    return page->spec->diff || page->layout.has_negative;
}

static bool is_inlined(const struct pk_calltree *calltree, const struct pk_flame_box *box) {
    return box->node && !box->folded && !calltree->called.items[box->node];
}

struct pk_flame_look pk_flame_look(struct pk_flame_page *page, const struct pk_flame_box *box) {
    const struct pk_calltree *calltree = page->spec->calltree;
    double span = page->spec->width_px - 2 * PK_MARGIN_PX;
    uint32_t from_top = page->spec->inverted ? box->row : page->layout.rows - 1 - box->row;
    struct pk_flame_key key = describe(page, box);
    struct pk_flame_look look = {.x = PK_MARGIN_PX + box->start * span,
                                 .y = page->top + from_top * PK_FLAME_ROW_PX,
                                 .width = box->size * span,
                                 .fill = PK_COLOUR_NEUTRAL,
                                 .function = key.is_function,
                                 .inlined = is_inlined(calltree, box),
                                 .name = key.name,
                                 .label = ""};
    if (shows_change(page))
        colour_change(page, box, &look);
    else
        look.fill = look.inlined ? pk_palette_inlined(key.colour) : key.colour;
    double columns = (look.width - 2 * PK_FLAME_INDENT_PX) / PK_FLAME_COLUMN_PX;
    if (columns >= MIN_LABEL_COLUMNS && box->folded)
        look.label = name_fold(page, box, (size_t)columns);
    else if (columns >= MIN_LABEL_COLUMNS)
        look.label = (look.function ? pk_label_function : pk_shorten)(&page->scratch, look.name, (size_t)columns);
    return look;
}

static void add_legend(struct pk_flame_page *page) {
    struct pk_captions *captions = &page->captions;
    const struct pk_calltree *calltree = page->spec->calltree;
    bool any_inlined = false;
    for (size_t i = 0; i < page->layout.boxes.count; i++)
        any_inlined |= is_inlined(calltree, &page->layout.boxes.items[i]);
    const struct pk_diff_tree *diff = page->spec->diff;
    bool sure = !diff || diff->tested;
    if (shows_change(page)) {
        pk_captions_add_key(captions, PK_SWATCH_FILL, pk_palette_change(true, sure), sure ? "grew" : "grew (untested)");
        pk_captions_add_key(captions, PK_SWATCH_FILL, pk_palette_change(false, sure),
                            sure ? "shrank" : "shrank (untested)");
        pk_captions_add_key(captions, PK_SWATCH_FILL, PK_COLOUR_NEUTRAL,
                            diff && sure ? "no significant change" : "no net change");
    }
    if (diff)
        pk_captions_add_key(captions, PK_SWATCH_OUTLINED, PK_COLOUR_PAPER, "gone");
    if (any_inlined && shows_change(page))
        pk_captions_add_key(captions, PK_SWATCH_NONE, 0, "italic: inlined");
    else if (any_inlined)
        pk_captions_add_key(captions, PK_SWATCH_FILL, pk_palette_inlined(pk_palette_series(0)),
                            "pale and italic: inlined into its caller");
    if (shows_change(page))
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
        pk_captions_add(captions, PK_CAPTION_TITLE, "%s graph%s", spec->inverted ? "Inverted flame" : "Flame",
                        compared ? " of the change" : "");
    if (compared)
        pk_captions_add_selection(captions, "Base: ", sides[PK_SIDE_BASE].selection);
    pk_captions_add_selection(captions, compared ? "New: " : "", sides[PK_SIDE_NEW].selection);
    if (spec->verdict)
        pk_captions_add(captions, PK_CAPTION_BODY, "%s", spec->verdict);
    if (spec->calltree->cut_depth)
        pk_captions_add(captions, PK_CAPTION_NOTE,
                        "Note: Only the innermost %s frames of each stack are drawn. --min-width=0 draws all, slowly.",
                        pk_format_amount(pk_weight_of_unsigned(spec->calltree->cut_depth), PK_UNIT_COUNT).text);
    pk_captions_add_notes(captions, spec->notes);
    if (page->layout.whole <= 0)
        pk_captions_add(captions, PK_CAPTION_NOTE, "Note: There is nothing to draw: no selected stack has any weight.");
    if (page->layout.depth > spec->max_depth)
        pk_captions_add(captions, PK_CAPTION_NOTE,
                        "Note: Stacks are up to %s frames deep, so stretches of them are "
                        "folded into one box each. --max-depth sets the limit.",
                        pk_format_amount(pk_weight_of(page->layout.depth), PK_UNIT_COUNT).text);
    add_legend(page);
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
        struct pk_flame_look look = pk_flame_look(page, &page->layout.boxes.items[i]);
        draw_box(&canvas, &look);
    }
    return pk_canvas_finish(&canvas, out, err);
}

bool pk_flame_write(struct pk_out *out, enum pk_format format, const struct pk_flame_spec *spec, struct pk_error *err) {
    bool ok = false;
    struct pk_flame_page page = {.spec = spec, .captions.width = spec->width_px};
    const char *group = spec->calltree->sides[PK_SIDE_NEW].selection->group;
    page.by_function = !strstr(group, "line") && !strstr(group, "file") && !strstr(group, "module");
    double least = pk_flame_least(spec->width_px, spec->min_width_px);
    if (!pk_flame_layout_build(spec->calltree, least, spec->max_depth, &page.layout, err) ||
        !pk_array_new(page.keys, pk_strtab_size(&spec->calltree->names), err))
        goto done;
    add_heading(&page);
    /* The script puts its controls above the rows, and a line about the box under the pointer below them. */
    bool scripted = format == PK_FORMAT_SVG;
    page.top = page.captions.bottom + (scripted ? PK_FLAME_TOOLBAR_PX : PK_MARGIN_PX);
    page.bottom = page.top + page.layout.rows * PK_FLAME_ROW_PX;
    page.captions.bottom = page.bottom + (scripted ? PK_FLAME_ROW_PX : 0);
    ok = draw(out, format, &page, err) && pk_captions_check(&page.captions, err) && pk_out_flush(&page.scratch, err);
done:
    pk_flame_layout_fini(&page.layout);
    pk_captions_fini(&page.captions);
    pk_arena_fini(&page.arena);
    pk_out_fini(&page.scratch);
    free(page.keys);
    return ok;
}
