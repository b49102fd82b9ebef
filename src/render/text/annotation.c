#include "render/text/annotation.h"

#include "render/json.h"
#include "render/text/table.h"

#include <inttypes.h>

enum { TAB_COLUMNS = 4 };

static void write_json(struct pk_out *out, const struct pk_selection *selection,
                       const struct pk_annotation *annotation) {
    struct pk_json json = {.out = out};
    pk_json_open(&json, NULL, '{');
    pk_json_selection(&json, selection);
    pk_json_string(&json, "function", annotation->function);
    pk_json_weight(&json, "self", annotation->self);
    pk_json_weight(&json, "cum", annotation->cum);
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

static void add_weight_cells(struct pk_table *table, const struct pk_selection *selection, pk_weight weight) {
    if (weight || table->style->format == PK_FORMAT_CSV) {
        pk_table_amount(table, weight, selection->unit);
        pk_table_percent(table, weight, pk_selection_whole(selection));
    } else {
        pk_table_cell(table, "");
        pk_table_cell(table, "");
    }
}

static void write_table(struct pk_out *out, const struct pk_style *style, const struct pk_selection *selection,
                        const struct pk_annotated_line *lines, size_t count) {
    bool is_csv = style->format == PK_FORMAT_CSV, has_source = is_csv;
    for (size_t i = 0; i < count; i++)
        has_source |= lines[i].source != NULL;
    const struct pk_column columns[] = {
        {"self", PK_COLUMN_NUMBER, false},       {"self%", PK_COLUMN_NUMBER, false}, {"cum", PK_COLUMN_NUMBER, false},
        {"cum%", PK_COLUMN_NUMBER, false},       {"file", PK_COLUMN_TEXT, !is_csv},  {"line", PK_COLUMN_NUMBER, false},
        {"source", PK_COLUMN_TEXT, !has_source},
    };
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (const struct pk_annotated_line *line = lines; line < lines + count; line++) {
        if (!is_csv && has_source && line > lines && line[-1].line && line[-1].line + 1 < line->line) {
            table.tint = PK_TINT_DIM;
            for (size_t i = 0; i < PK_COUNT(columns); i++)
                pk_table_cell(&table, strcmp(columns[i].title, "line") == 0 ? "..." : "");
        }
        table.tint = line->weighed ? PK_TINT_NONE : PK_TINT_DIM;
        add_weight_cells(&table, selection, line->self);
        add_weight_cells(&table, selection, line->cum);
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

void pk_render_annotation(struct pk_out *out, const struct pk_style *style, const struct pk_selection *selection,
                          const struct pk_annotation *annotation) {
    const struct pk_annotated_line *lines = annotation->lines.items;
    if (style->format == PK_FORMAT_JSON) {
        write_json(out, selection, annotation);
        return;
    }
    if (style->format == PK_FORMAT_CSV) {
        write_table(out, style, selection, lines, annotation->lines.count);
        return;
    }
    pk_weight whole = pk_weight_abs(selection->total);
    pk_render_heading(out, style, selection);
    pk_render_line(out, style, "%s: self %s (%.2f%%), cum %s (%.2f%%)", annotation->function,
                   pk_format_amount(annotation->self, selection->unit).text, pk_weight_percent(annotation->self, whole),
                   pk_format_amount(annotation->cum, selection->unit).text, pk_weight_percent(annotation->cum, whole));
    for (size_t first = 0, end = 0; first < annotation->lines.count; first = end) {
        while (end < annotation->lines.count && lines[end].file == lines[first].file)
            end++;
        pk_out_char(out, '\n');
        pk_render_line(out, style, "%s", *lines[first].file ? lines[first].file : "[unknown file]");
        write_table(out, style, selection, lines + first, end - first);
    }
    pk_render_notes(out, style, &selection->notes);
}
