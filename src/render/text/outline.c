#include "render/json.h"
#include "render/text/reports.h"
#include "render/text/table.h"

/* Past this many columns, a line's depth is written as a number. */
enum { WIDEST_INDENT = 40 };

static void write_json(struct pk_out *out, const struct pk_outline *outline) {
    struct pk_json json = {.out = out};
    pk_json_open(&json, NULL, '{');
    pk_json_selection(&json, outline->selection);
    pk_json_bool(&json, "inverted", outline->inverted);
    pk_json_bool(&json, "complete", !outline->is_cut);
    pk_json_open(&json, "rows", '[');
    for (size_t i = 0; i < outline->lines.count; i++) {
        const struct pk_outline_line *line = &outline->lines.items[i];
        pk_json_open(&json, NULL, '{');
        pk_json_string(&json, "name", line->name);
        pk_json_int(&json, "depth", line->depth);
        pk_json_weight(&json, "self", line->self);
        pk_json_weight(&json, "cum", line->cum);
        pk_json_bool(&json, "inlined", line->inlined);
        pk_json_close(&json, '}');
    }
    pk_json_close(&json, ']');
    pk_json_close(&json, '}');
}

static void write_csv(struct pk_out *out, const struct pk_style *style, const struct pk_outline *outline) {
    static const struct pk_column columns[] = {
        {.title = "name", .kind = PK_COLUMN_NAME}, {.title = "depth"}, {.title = "self"}, {.title = "cum"}};
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = 0; i < outline->lines.count; i++) {
        const struct pk_outline_line *line = &outline->lines.items[i];
        pk_table_cell(&table, line->name);
        pk_table_printf(&table, "%u", line->depth);
        pk_table_amount(&table, line->self, outline->selection->unit);
        pk_table_amount(&table, line->cum, outline->selection->unit);
    }
    pk_table_finish(&table, out);
}

static void write_table(struct pk_out *out, const struct pk_style *style, const struct pk_outline *outline) {
    const struct pk_selection *selection = outline->selection;
    const struct pk_column columns[] = {
        {.title = "cum"},
        {.title = "cum%"},
        {.title = "self", .omitted = outline->inverted},
        {.title = outline->inverted ? "leaf, then its callers" : "call tree", .kind = PK_COLUMN_NAME},
    };
    uint32_t step = 2,
             widest = style->width && style->width / 3 < WIDEST_INDENT ? (uint32_t)style->width / 3 : WIDEST_INDENT;
    for (size_t i = 0; i < outline->lines.count; i++)
        if (2 * outline->lines.items[i].depth > widest)
            step = 1;
    pk_render_heading(out, style, selection);
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = 0; i < outline->lines.count; i++) {
        const struct pk_outline_line *line = &outline->lines.items[i];
        const char *suffix = line->inlined ? " (inlined)" : "";
        pk_table_amount(&table, line->cum, selection->unit);
        pk_table_percent(&table, line->cum, pk_selection_whole(selection));
        pk_table_cell(&table, line->self ? pk_format_amount(line->self, selection->unit).text : "");
        if (line->depth * step <= widest)
            pk_table_printf(&table, "%*s%s%s", (int)(line->depth * step), "", line->name, suffix);
        else
            pk_table_printf(&table, "%*s[%u] %s%s", (int)widest, "", line->depth, line->name, suffix);
    }
    pk_table_finish(&table, out);
    if (outline->is_cut)
        pk_render_line(out, style, "Lighter or deeper calls are left out. --limit and --depth choose how many.");
    pk_render_notes(out, style, &selection->notes);
}

void pk_render_outline(struct pk_out *out, const struct pk_style *style, const struct pk_outline *outline) {
    if (style->format == PK_FORMAT_JSON)
        write_json(out, outline);
    else if (style->format == PK_FORMAT_CSV)
        write_csv(out, style, outline);
    else
        write_table(out, style, outline);
}
