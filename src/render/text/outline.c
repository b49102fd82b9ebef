#include "render/text/reports.h"
#include "render/text/versus.h"

/* Past this many columns, a line's depth is written as a number. */
enum { WIDEST_INDENT = 40 };

static void write_json(struct pk_out *out, const struct pk_outline *outline, const struct pk_diff *diff) {
    struct pk_json json = {.out = out};
    pk_json_open(&json, NULL, '{');
    pk_json_heading_versus(&json, outline->selection, diff);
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
        pk_json_versus(&json, diff, "self", line->self, line->base.self);
        pk_json_versus(&json, diff, "cum", line->cum, line->base.cum);
        pk_json_change(&json, diff, "change", line->base.change);
        pk_json_close(&json, '}');
    }
    pk_json_close(&json, ']');
    pk_json_close(&json, '}');
}

static void write_csv(struct pk_out *out, const struct pk_style *style, const struct pk_outline *outline,
                      const struct pk_diff *diff) {
    const struct pk_column columns[] = {
        {.title = "name", .kind = PK_COLUMN_NAME},
        {.title = "depth"},
        {.title = "self"},
        {.title = "cum"},
        {.title = "base_self", .omitted = !diff},
        {.title = "base_cum", .omitted = !diff},
        {.title = "cum_delta", .omitted = !diff},
        {"change", PK_COLUMN_TEXT, !diff},
    };
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = 0; i < outline->lines.count; i++) {
        const struct pk_outline_line *line = &outline->lines.items[i];
        pk_table_cell(&table, line->name);
        pk_table_printf(&table, "%u", line->depth);
        pk_table_amount(&table, line->self, outline->selection->unit);
        pk_table_amount(&table, line->cum, outline->selection->unit);
        pk_table_amount(&table, line->base.self, outline->selection->unit);
        pk_table_amount(&table, line->base.cum, outline->selection->unit);
        pk_table_change(&table, line->cum, line->base.cum, outline->selection->unit);
        pk_table_cell(&table, pk_change_word(line->base.change));
    }
    pk_table_finish(&table, out);
}

static void write_table(struct pk_out *out, const struct pk_style *style, const struct pk_outline *outline,
                        const struct pk_diff *diff) {
    const struct pk_selection *selection = outline->selection;
    const struct pk_column columns[] = {
        {.title = "base cum", .omitted = !diff},
        {.title = diff ? "new cum" : "cum"},
        {.title = diff ? "change" : "cum%"},
        {.title = diff ? "self change" : "self", .omitted = outline->inverted},
        {"status", PK_COLUMN_TEXT, !diff},
        {.title = outline->inverted ? "leaf, then its callers" : "call tree", .kind = PK_COLUMN_NAME},
    };
    uint32_t step = 2,
             widest = style->width && style->width / 3 < WIDEST_INDENT ? (uint32_t)style->width / 3 : WIDEST_INDENT;
    for (size_t i = 0; i < outline->lines.count; i++)
        if (2 * outline->lines.items[i].depth > widest)
            step = 1;
    pk_render_heading_versus(out, style, selection, diff);
    if (diff && !outline->lines.count) {
        pk_render_line(out, style, "No call changed.");
        pk_render_notes_versus(out, style, selection, diff);
        return;
    }
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = 0; i < outline->lines.count; i++) {
        const struct pk_outline_line *line = &outline->lines.items[i];
        const char *suffix = line->inlined ? " (inlined)" : "";
        table.tint = pk_change_tint(line->base.change);
        pk_table_amount(&table, line->base.cum, selection->unit);
        pk_table_amount(&table, line->cum, selection->unit);
        if (diff) {
            pk_table_change(&table, line->cum, line->base.cum, selection->unit);
            pk_table_change(&table, line->self, line->base.self, selection->unit);
        } else {
            pk_table_percent(&table, line->cum, pk_selection_whole(selection));
            pk_table_cell(&table, line->self ? pk_format_amount(line->self, selection->unit).text : "");
        }
        pk_table_cell(&table, pk_change_word(line->base.change));
        if (line->depth * step <= widest)
            pk_table_printf(&table, "%*s%s%s", (int)(line->depth * step), "", line->name, suffix);
        else
            pk_table_printf(&table, "%*s[%u] %s%s", (int)widest, "", line->depth, line->name, suffix);
    }
    pk_table_finish(&table, out);
    if (outline->is_cut)
        pk_render_line(out, style, "%s are left out. --limit and --depth choose how many.",
                       diff ? "Calls that changed less, or lie deeper," : "Lighter or deeper calls");
    pk_render_notes_versus(out, style, selection, diff);
}

void pk_render_outline(struct pk_out *out, const struct pk_style *style, const struct pk_outline *outline,
                       const struct pk_diff *diff) {
    if (style->format == PK_FORMAT_JSON)
        write_json(out, outline, diff);
    else if (style->format == PK_FORMAT_CSV)
        write_csv(out, style, outline, diff);
    else
        write_table(out, style, outline, diff);
}
