#include "render/flame/svg.h"

#include "base/escape.h"
#include "base/task.h"
#include "render/draw/label.h"

#include <math.h>

extern const char pk_asset_labels_js[], pk_asset_flame_js[];

/* What one thread needs to write some of the boxes. */
struct writer {
    const struct pk_flame_page *page;
    size_t first, end;
    struct pk_out *out, scratch;
    /* Most boxes are small and have one of a few weights, so the latest amounts are kept, by a hash of the weight. */
    struct known_amount {
        pk_weight weight;
        struct pk_amount amount;
    } amounts[256];
};

/* Writes a number that is not negative, to `decimals` places, without trailing zeros. There are several to a box, and
 * printf would take most of the time. */
static void write_fixed(struct pk_out *out, double value, unsigned decimals) {
    enum { ROOM = 32 };
    for (unsigned i = 0; i < decimals; i++)
        value *= 10;
    uint64_t scaled = (uint64_t)llround(value);
    for (; decimals && scaled % 10 == 0; decimals--)
        scaled /= 10;
    char digits[ROOM], *start = digits + ROOM;
    for (unsigned written = 0; scaled || written <= decimals; written++, scaled /= 10) {
        if (decimals && written == decimals)
            *--start = '.';
        *--start = (char)('0' + scaled % 10);
    }
    pk_out_bytes(out, start, (size_t)(digits + ROOM - start));
}

static void write_length(struct pk_out *out, const char *attribute, double px) {
    pk_out_char(out, ' ');
    pk_out_string(out, attribute);
    pk_out_string(out, "=\"");
    pk_out_string(out, px < 0 ? "-" : "");
    write_fixed(out, fabs(px), 2);
    pk_out_char(out, '"');
}

/* Leaves the element open for more attributes. */
static void start_rect(struct pk_out *out, double x, double y, double width, double height, pk_colour fill) {
    pk_out_string(out, "<rect");
    write_length(out, "x", x);
    write_length(out, "y", y);
    write_length(out, "width", width);
    write_length(out, "height", height);
    pk_out_string(out, " fill=\"#");
    for (int shift = 20; shift >= 0; shift -= 4)
        pk_out_char(out, "0123456789abcdef"[fill >> shift & 15]);
    pk_out_char(out, '"');
}

/* An amount with its unit. A count is named after its measure, and a unit that we do not scale after itself. */
static void write_amount(struct pk_out *out, struct pk_amount amount, const struct pk_selection *selection) {
    pk_out_string(out, amount.text);
    if (strcmp(selection->unit, PK_UNIT_NS) == 0 || strcmp(selection->unit, PK_UNIT_BYTES) == 0)
        return;
    pk_out_char(out, ' ');
    pk_escape_xml(out, strcmp(selection->unit, PK_UNIT_COUNT) == 0 ? selection->measure : selection->unit);
}

/* Means and scaled weights are rounded in their last place, which leaves dust where there is no self weight. In an
 * inverted tree, what a box keeps for itself are the stacks that start there, which is not what self means. */
static bool shows_self(const struct pk_flame_page *page, const struct pk_flame_box *box, pk_weight self) {
    return pk_weight_abs(self) > PK_WEIGHT_ONE / 100000 && !box->folded && !page->spec->inverted;
}

static struct pk_amount format_weight(struct writer *writer, pk_weight weight) {
    const struct pk_flame_page *page = writer->page;
    struct known_amount *known = &writer->amounts[pk_hash_number((uint64_t)weight) % PK_COUNT(writer->amounts)];
    if (known->weight != weight || !known->amount.text[0]) {
        const char *unit = page->spec->calltree->sides[PK_SIDE_NEW].selection->unit;
        known->weight = weight;
        known->amount = (page->layout.has_negative ? pk_format_change : pk_format_amount)(weight, unit);
    }
    return known->amount;
}

static void write_weights(struct writer *writer, const struct pk_flame_box *box) {
    const struct pk_flame_page *page = writer->page;
    struct pk_out *out = writer->out;
    const struct pk_calltree_side *side = &page->spec->calltree->sides[PK_SIDE_NEW];
    write_amount(out, format_weight(writer, side->cum[box->node]), side->selection);
    if (!page->layout.has_negative) {
        uint64_t hundredths = (uint64_t)llrint(100 * pk_weight_percent(side->cum[box->node], side->cum[0]));
        pk_out_string(out, ", ");
        pk_out_uint(out, hundredths / 100);
        pk_out_bytes(out, (char[]){'.', (char)('0' + hundredths / 10 % 10), (char)('0' + hundredths % 10), '%'}, 4);
    }
    pk_out_char(out, ')');
    if (shows_self(page, box, box->self[PK_SIDE_NEW])) {
        pk_out_string(out, "\nself ");
        write_amount(out, format_weight(writer, box->self[PK_SIDE_NEW]), side->selection);
    }
}

static void write_change(struct pk_out *out, const struct pk_flame_page *page, const struct pk_flame_box *box) {
    const struct pk_calltree_side *sides = page->spec->calltree->sides;
    const struct pk_selection *selection = sides[PK_SIDE_NEW].selection;
    pk_weight before = sides[PK_SIDE_BASE].cum[box->node], now = sides[PK_SIDE_NEW].cum[box->node];
    write_amount(out, pk_format_change(now - before, selection->unit), selection);
    if (now == before || !now || !before)
        pk_out_printf(out, ", %s)", now == before ? "same" : now ? "new" : "gone");
    else
        pk_out_printf(out, ", %+.2f%%)", pk_weight_percent(now - before, pk_weight_abs(before)));
    pk_out_printf(out, "\n%s → ", pk_format_amount(before, selection->unit).text);
    write_amount(out, pk_format_amount(now, selection->unit), selection);
    pk_out_string(out, page->spec->per);
    uint8_t change = page->spec->diff->changes[box->node];
    if (now != before)
        pk_out_string(out, change == PK_NODE_MOVED     ? ", moved to or from another path"
                           : !page->spec->diff->tested ? ", may be noise"
                           : change == PK_NODE_NOISE   ? ", within the noise"
                                                       : ", significant");
    pk_weight self = box->self[PK_SIDE_NEW] - box->self[PK_SIDE_BASE];
    if (shows_self(page, box, self)) {
        pk_out_string(out, "\nself ");
        write_amount(out, pk_format_change(self, selection->unit), selection);
    }
}

static void write_place(struct pk_out *out, const struct pk_flame_page *page, uint32_t node) {
    const struct pk_calltree *calltree = page->spec->calltree;
    enum { MAX_PATH_BYTES = 512 };
    uint32_t key = calltree->tree.nodes.items[node].key;
    const struct pk_frame *frame =
        page->frames && page->frames[node] ? page->frames[node] : calltree->frames.items[key];
    const struct pk_run *run = calltree->runs.items[key];
    const char *places[] = {pk_run_text(run, frame->file), pk_base_name(pk_run_text(run, frame->module))};
    for (size_t i = 0; i < PK_COUNT(places); i++) {
        if (*places[i] && strnlen(places[i], MAX_PATH_BYTES) < MAX_PATH_BYTES) {
            pk_out_string(out, i ? "\nin " : "\n");
            pk_escape_xml(out, places[i]);
        }
    }
}

static void write_tooltip(struct writer *writer, const struct pk_flame_box *box, const struct pk_flame_look *look) {
    const struct pk_flame_page *page = writer->page;
    struct pk_out *out = writer->out;
    pk_out_string(out, "<title>");
    pk_escape_xml(out, look->name);
    pk_out_string(out, " (");
    if (page->spec->diff)
        write_change(out, page, box);
    else
        write_weights(writer, box);
    if (look->inlined)
        pk_out_string(out, "\ninlined");
    if (look->group == PK_BY_FUNCTION)
        write_place(out, page, box->node);
    pk_out_string(out, "</title>");
}

static void write_data(struct pk_out *out, const struct pk_flame_page *page, const struct pk_flame_box *box,
                       const struct pk_flame_look *look) {
    const struct pk_calltree *calltree = page->spec->calltree;
    double numbers[5] = {box->start, box->size, look->change};
    size_t count = look->change > 0 ? 3 : 2;
    if (page->spec->diff && !page->layout.has_negative) {
        count = 3;
        for (size_t side = 0; side < 2; side++)
            numbers[count++] =
                pk_weight_percent(calltree->sides[side].cum[box->node], calltree->sides[side].cum[0]) / 100;
    }
    pk_out_string(out, " data-box=\"");
    pk_out_uint(out, box->parent);
    for (size_t i = 0; i < count; i++) {
        pk_out_char(out, ' ');
        write_fixed(out, numbers[i], 9);
    }
    pk_out_char(out, '"');
}

/* Only the first box of a name has them. */
static void write_forms(struct writer *writer, const struct pk_flame_box *box) {
    const struct pk_flame_page *page = writer->page;
    struct pk_out *out = writer->out;
    const struct pk_flame_key *key = &page->keys[page->spec->calltree->tree.nodes.items[box->node].key];
    if (!box->node || box->folded || box != &page->layout.boxes.items[key->first_box])
        return;
    pk_label_forms(&writer->scratch, key->name, key->group);
    struct pk_text rest = pk_out_text(&writer->scratch), form;
    if (!rest.length)
        return;
    pk_out_string(out, " data-forms=\"");
    while (pk_text_split(&rest, '\0', &form)) {
        pk_escape_xml(out, form.at);
        pk_out_string(out, rest.length ? "&#10;" : "\"");
    }
}

static void write_box(struct writer *writer, const struct pk_flame_box *box) {
    const struct pk_flame_page *page = writer->page;
    struct pk_out *out = writer->out;
    struct pk_flame_look look = pk_flame_look(page, box);
    pk_out_string(out, "<g class=\"frame");
    pk_out_string(out, look.width < PK_FLAME_THIN_PX ? " thin" : "");
    pk_out_string(out, look.inlined ? " inlined" : "");
    pk_out_string(out, box->row >= page->rows ? " beyond" : "");
    pk_out_string(out, look.gone ? " gone" : "");
    pk_out_string(out, box->folded ? " folded\"" : "\"");
    write_data(out, page, box, &look);
    write_forms(writer, box);
    pk_out_char(out, '>');
    write_tooltip(writer, box, &look);
    start_rect(out, look.x, look.y, look.width, PK_FLAME_BOX_PX, look.fill);
    pk_out_string(out, "/>");
    if (look.change > 0) {
        start_rect(out, look.x, look.y, look.width * look.change, PK_FLAME_BOX_PX, look.change_fill);
        pk_out_string(out, "/>");
    }
    if (*look.label) {
        pk_out_string(out, "<text");
        write_length(out, "x", look.x + PK_FLAME_INDENT_PX);
        write_length(out, "y", look.y + PK_FLAME_BASELINE_PX);
        pk_out_char(out, '>');
        pk_escape_xml(out, look.label);
        pk_out_string(out, "</text>");
    }
    pk_out_string(out, "</g>\n");
}

static bool write_range(void *context, struct pk_error *err) {
    (void)err;
    struct writer *writer = context;
    for (size_t i = writer->first; i < writer->end; i++)
        write_box(writer, &writer->page->layout.boxes.items[i]);
    pk_out_absorb(writer->out, &writer->scratch);
    return true;
}

/* The second half waits in memory for the first. */
static void write_boxes(struct pk_out *out, const struct pk_flame_page *page) {
    size_t count = page->layout.boxes.count;
    struct pk_out later = {0};
    struct writer halves[] = {{page, 0, count / 2, .out = out}, {page, count / 2, count, .out = &later}};
    struct pk_task task = {.work = write_range, .context = &halves[1]};
    pk_task_start(&task, pk_flame_is_large(page));
    write_range(&halves[0], NULL);
    pk_task_wait(&task);
    pk_out_bytes(out, later.bytes.items, later.bytes.count);
    pk_out_absorb(out, &later);
}

static void write_caption(struct pk_out *out, const struct pk_caption *caption) {
    if (caption->swatch != PK_SWATCH_NONE) {
        start_rect(out, caption->x - PK_SWATCH_GAP_PX - PK_SWATCH_PX, caption->y + 1 - PK_SWATCH_HEIGHT_PX,
                   PK_SWATCH_PX, PK_SWATCH_HEIGHT_PX, caption->swatch_colour);
        pk_out_string(out, caption->swatch == PK_SWATCH_OUTLINED ? " class=\"outlined\"/>" : "/>");
    }
    pk_out_printf(out, "<text x=\"%g\" y=\"%g\" font-size=\"%g\" fill=\"#%06x\"%s>", caption->x, caption->y,
                  caption->size_px, caption->ink, caption->bold ? " font-weight=\"bold\"" : "");
    pk_escape_xml(out, caption->text);
    pk_out_string(out, "</text>\n");
}

static void write_style(struct pk_out *out) {
    pk_out_printf(out,
                  "<style>\n"
                  "text, #toolbar { font-family: 'DejaVu Sans', Verdana, sans-serif }\n"
                  ".frame { cursor: pointer }\n"
                  ".frame text { font-family: 'DejaVu Sans Mono', Menlo, Consolas, monospace; "
                  "font-size: %dpx; fill: #%06x }\n"
                  ".frame rect { stroke: #%06x; stroke-width: 0.75 }\n"
                  ".gone rect, .outlined { stroke: #%06x; stroke-width: 0.75; stroke-dasharray: 3 2 }\n"
                  ".thin rect, .frame rect + rect { stroke: none }\n"
                  ".inlined text { font-style: italic }\n"
                  ".hidden, .beyond { display: none }\n"
                  ".ancestor { opacity: 0.55 }\n"
                  ".searching .frame:not(.match) rect { fill-opacity: 0.35 }\n"
                  ".match rect { fill: #%06x }\n"
                  ".frame:hover rect { filter: brightness(0.9) }\n"
                  "#toolbar { display: flex; gap: 8px; align-items: center; font-size: 12px; white-space: nowrap }\n"
                  "#toolbar * { font: inherit; box-sizing: border-box; height: 20px; line-height: 18px; "
                  "padding: 0 6px }\n"
                  "#toolbar { height: 26px; background: white }\n"
                  "#toolbar #details { flex: 1; overflow: hidden; text-overflow: ellipsis; font: 11px/18px 'DejaVu "
                  "Sans Mono', Menlo, Consolas, monospace }\n"
                  "#search { width: 240px; max-width: 35%% }\n"
                  "</style>\n",
                  PK_FLAME_FONT_PX, PK_COLOUR_INK, PK_COLOUR_PAPER, PK_COLOUR_INK, PK_COLOUR_MATCH);
}

static void write_edge(struct pk_out *out, const struct pk_flame_page *page) {
    pk_out_printf(out, "<path id=\"edge\" stroke=\"#%06x\" stroke-width=\"2\" stroke-dasharray=\"2 1.3\" d=\"",
                  PK_COLOUR_FAINT_INK);
    for (size_t i = 0; i < page->layout.boxes.count; i++) {
        if (page->layout.boxes.items[i].row == page->rows) {
            struct pk_flame_look look = pk_flame_look(page, &page->layout.boxes.items[i]);
            pk_out_printf(out, "M%.1f %gh%.1f", look.x, pk_flame_edge_y(page), look.width);
        }
    }
    pk_out_string(out, "\"/>\n");
}

void pk_flame_write_svg(struct pk_out *out, struct pk_flame_page *page) {
    const struct pk_flame_layout *layout = &page->layout;
    struct pk_captions *captions = &page->captions;
    size_t heading = captions->items.count;
    pk_captions_end(captions);
    double width = captions->width, height = ceil(captions->bottom) + PK_MARGIN_PX;
    pk_out_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%g\" height=\"%g\" viewBox=\"0 0 %g %g\">\n",
                  width, height, width, height);
    write_style(out);
    pk_out_printf(out, "<rect width=\"100%%\" height=\"100%%\" fill=\"#%06x\"/>\n", PK_COLOUR_PAPER);
    for (size_t i = 0; i < heading; i++)
        write_caption(out, &captions->items.items[i]);
    pk_out_printf(out, "<g id=\"frames\" data-page=\"%d %g %g %u %d %g %d %d %g\"%s%s%s>\n", PK_MARGIN_PX,
                  width - 2 * PK_MARGIN_PX, page->top - PK_FLAME_TOOLBAR_PX, page->rows, PK_FLAME_ROW_PX,
                  PK_FLAME_COLUMN_PX, PK_FLAME_INDENT_PX, PK_FLAME_BASELINE_PX, PK_FLAME_THIN_PX,
                  layout->pruned || layout->depth > page->spec->max_depth ? " data-partial=\"\"" : "",
                  layout->has_negative ? " data-signed=\"\"" : "", page->spec->inverted ? " data-inverted=\"\"" : "");
    write_boxes(out, page);
    pk_out_string(out, "</g>\n");
    write_edge(out, page);
    pk_out_string(out, "<g id=\"notes\"><title>");
    pk_captions_write_notes(captions, out);
    pk_out_string(out, "</title>");
    for (size_t i = heading; i < captions->items.count; i++)
        write_caption(out, &captions->items.items[i]);
    pk_out_printf(out, "</g>\n<script><![CDATA[\n%s%s]]></script>\n</svg>\n", pk_asset_labels_js, pk_asset_flame_js);
}
