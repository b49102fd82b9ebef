#include "render/text/annotation.h"

#include "render/text/versus.h"

#include <inttypes.h>

enum { TAB_COLUMNS = 4 };

static void write_json(struct pk_out *out, const struct pk_selection *selection, const struct pk_annotation *annotation,
                       const struct pk_diff *diff) {
    struct pk_json json = {.out = out};
    pk_json_open(&json, NULL, '{');
    pk_json_heading_versus(&json, selection, diff);
    pk_json_string(&json, "function", annotation->function);
    pk_json_weight(&json, "self", annotation->self);
    pk_json_weight(&json, "cum", annotation->cum);
    pk_json_versus(&json, diff, "self", annotation->self, annotation->base.self);
    pk_json_versus(&json, diff, "cum", annotation->cum, annotation->base.cum);
    pk_json_change(&json, diff, "change", annotation->base.change);
    pk_json_open(&json, "rows", '[');
    for (size_t i = 0; i < annotation->lines.count; i++) {
        const struct pk_annotated_line *line = &annotation->lines.items[i];
        pk_json_open(&json, NULL, '{');
        pk_json_string(&json, "file", *line->file ? line->file : NULL);
        if (line->line)
            pk_json_int(&json, "line", line->line);
        else
            pk_json_null(&json, "line");
        pk_json_weight(&json, "self", line->self);
        pk_json_weight(&json, "cum", line->cum);
        pk_json_versus(&json, diff, "self", line->self, line->base.self);
        pk_json_versus(&json, diff, "cum", line->cum, line->base.cum);
        pk_json_change(&json, diff, "change", line->base.change);
        pk_json_string(&json, "source", line->source);
        pk_json_close(&json, '}');
    }
    pk_json_close(&json, ']');
    pk_json_close(&json, '}');
}

/* A tab would be shown escaped, and a very long line is generated code that nobody reads. */
static void add_source_cell(struct pk_table *table, const char *source) {
    char text[512];
    size_t length = 0;
    for (; *source && length + TAB_COLUMNS < sizeof text - sizeof "..."; source++)
        do
            text[length++] = (char)(*source == '\t' ? ' ' : *source);
        while (*source == '\t' && length % TAB_COLUMNS);
    pk_table_printf(table, "%.*s%s", (int)length, text, *source ? "..." : "");
}

/* A weight, and its share or, with a base, its change. */
static void add_weight_cells(struct pk_table *table, const struct pk_selection *selection, pk_weight weight,
                             const pk_weight *base) {
    if (!weight && !(base && *base) && table->style->format != PK_FORMAT_CSV) {
        pk_table_cell(table, "");
        pk_table_cell(table, "");
        return;
    }
    pk_table_amount(table, weight, selection->unit);
    if (base)
        pk_table_change(table, weight, *base, selection->unit);
    else
        pk_table_percent(table, weight, pk_selection_whole(selection));
}

static void write_table(struct pk_out *out, const struct pk_style *style, const struct pk_selection *selection,
                        const struct pk_annotated_line *lines, size_t count, const struct pk_diff *diff) {
    bool is_csv = style->format == PK_FORMAT_CSV, has_source = is_csv;
    for (size_t i = 0; i < count; i++)
        has_source |= lines[i].source != NULL;
    const struct pk_column columns[] = {
        {.title = "self"},
        {.title = !diff    ? "self%"
                  : is_csv ? "self_delta"
                           : "change"},
        {.title = "cum"},
        {.title = !diff    ? "cum%"
                  : is_csv ? "cum_delta"
                           : "change"},
        {is_csv ? "change" : "status", PK_COLUMN_TEXT, !diff},
        {"file", PK_COLUMN_TEXT, !is_csv},
        {"line", PK_COLUMN_NUMBER, false},
        {"source", PK_COLUMN_TEXT, !has_source},
    };
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (const struct pk_annotated_line *line = lines; line < lines + count; line++) {
        if (!is_csv && has_source && line > lines && line[-1].line && line[-1].line + 1 < line->line) {
            table.tint = PK_TINT_DIM;
            for (size_t i = 0; i < PK_COUNT(columns); i++)
                pk_table_cell(&table, strcmp(columns[i].title, "line") == 0 ? "..." : "");
        }
        table.tint = line->weighed ? pk_change_tint(line->base.change) : PK_TINT_DIM;
        add_weight_cells(&table, selection, line->self, diff ? &line->base.self : NULL);
        add_weight_cells(&table, selection, line->cum, diff ? &line->base.cum : NULL);
        pk_table_cell(&table, pk_change_word(line->base.change));
        pk_table_cell(&table, line->file);
        if (line->line)
            pk_table_printf(&table, "%" PRIu32, line->line);
        else
            pk_table_cell(&table, is_csv ? "" : "?");
        if (is_csv)
            pk_table_cell(&table, line->source ? line->source : "");
        else
            add_source_cell(&table, line->source ? line->source : "");
    }
    pk_table_finish(&table, out);
}

static void write_totals(struct pk_out *out, const struct pk_style *style, const struct pk_selection *selection,
                         const struct pk_annotation *annotation, const struct pk_diff *diff) {
    struct pk_amount self = pk_format_amount(annotation->self, selection->unit),
                     cum = pk_format_amount(annotation->cum, selection->unit);
    pk_weight whole = pk_weight_abs(pk_selection_whole(selection));
    if (diff)
        pk_render_line(out, style, "%s: self %s (was %s), cum %s (was %s)%s%s", annotation->function, self.text,
                       pk_format_amount(annotation->base.self, selection->unit).text, cum.text,
                       pk_format_amount(annotation->base.cum, selection->unit).text,
                       annotation->base.change ? ", " : "", pk_change_word(annotation->base.change));
    else
        pk_render_line(out, style, "%s: self %s (%.2f%%), cum %s (%.2f%%)", annotation->function, self.text,
                       pk_weight_percent(annotation->self, whole), cum.text, pk_weight_percent(annotation->cum, whole));
}

void pk_render_annotation(struct pk_out *out, const struct pk_style *style, const struct pk_selection *selection,
                          const struct pk_annotation *annotation, const struct pk_diff *diff) {
    const struct pk_annotated_line *lines = annotation->lines.items;
    if (style->format == PK_FORMAT_JSON) {
        write_json(out, selection, annotation, diff);
        return;
    }
    if (style->format == PK_FORMAT_CSV) {
        write_table(out, style, selection, lines, annotation->lines.count, diff);
        return;
    }
    pk_render_heading_versus(out, style, selection, diff);
    write_totals(out, style, selection, annotation, diff);
    for (size_t first = 0, end = 0; first < annotation->lines.count; first = end) {
        while (end < annotation->lines.count && lines[end].file == lines[first].file)
            end++;
        pk_out_char(out, '\n');
        pk_render_line(out, style, "%s", *lines[first].file ? lines[first].file : "[unknown file]");
        write_table(out, style, selection, lines + first, end - first, diff);
    }
    pk_render_notes_versus(out, style, selection, diff);
}
