#include "render/text/table.h"

#include "base/escape.h"
#include "base/utf8.h"
#include "render/shorten.h"

/* `cells` holds, for each cell, a NUL that ends the one before, its tint as one byte, and its text. */

enum { GAP = 2, NARROWEST_NAME = 24, WIDEST_PADDING = 200 };

struct cell {
    enum pk_tint tint;
    const char *text;
};

struct pk_out *pk_table_new_cell(struct pk_table *table) {
    pk_out_bytes(&table->cells, (char[]){'\0', (char)table->tint}, 2);
    return &table->cells;
}

void pk_table_cell(struct pk_table *table, const char *text) {
    pk_out_string(pk_table_new_cell(table), text);
}

void pk_table_amount(struct pk_table *table, pk_weight amount, const char *unit) {
    if (table->style->format == PK_FORMAT_CSV)
        pk_out_int(pk_table_new_cell(table), pk_weight_round(amount));
    else
        pk_table_cell(table, pk_format_amount(amount, unit).text);
}

void pk_table_percent(struct pk_table *table, pk_weight part, pk_weight whole) {
    pk_table_printf(table, table->style->format == PK_FORMAT_CSV ? "%.2f" : "%.2f%%",
                    pk_weight_percent(part, pk_weight_abs(whole)));
}

static bool next_row(const struct pk_table *table, struct pk_text *rest, struct cell *row) {
    for (size_t i = 0; i < table->column_count; i++) {
        if (rest->length < 2)
            return false;
        row[i] = (struct cell){.tint = (enum pk_tint)rest->at[1], .text = rest->at + 2};
        *rest = pk_text_after(*rest, strlen(row[i].text) + 2);
    }
    return true;
}

static void write_csv_row(const struct pk_table *table, const struct cell *row, struct pk_out *out) {
    bool first = true;
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].omitted)
            continue;
        pk_out_repeat(out, ',', !first);
        first = false;
        const char *text = row[i].text;
        if (table->columns[i].kind == PK_COLUMN_NUMBER && !text[strspn(text, "+-.0123456789e")])
            pk_out_string(out, text);
        else
            pk_escape_csv(out, text);
    }
    pk_out_char(out, '\n');
}

static void write_markdown_row(const struct pk_table *table, const struct cell *row, struct pk_out *out) {
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].omitted)
            continue;
        pk_out_string(out, "| ");
        const char *text = row[i].text;
        for (; *text == ' '; text++)
            pk_out_string(out, "&nbsp;");
        pk_escape_markdown(out, text);
        pk_out_char(out, ' ');
    }
    pk_out_string(out, "|\n");
}

static void write_markdown_rule(const struct pk_table *table, struct pk_out *out) {
    for (size_t i = 0; i < table->column_count; i++)
        if (!table->columns[i].omitted)
            pk_out_string(out, table->columns[i].kind == PK_COLUMN_NUMBER ? "| ---: " : "| --- ");
    pk_out_string(out, "|\n");
}

static void widen(const struct pk_table *table, const struct cell *row, size_t *widths) {
    for (size_t i = 0; i < table->column_count; i++) {
        size_t width = table->columns[i].omitted ? 0 : pk_utf8_width(pk_text_of(row[i].text));
        widths[i] = width > widths[i] ? width : widths[i];
    }
}

/* Takes what the terminal lacks from the columns of names, the last first. */
static void narrow(const struct pk_table *table, size_t *widths) {
    size_t total = 0;
    for (size_t i = 0; i < table->column_count; i++)
        total += table->columns[i].omitted ? 0 : widths[i] + GAP;
    size_t excess = table->style->width && total > table->style->width + GAP ? total - GAP - table->style->width : 0;
    for (size_t i = table->column_count; i-- > 0;) {
        if (table->columns[i].kind != PK_COLUMN_NAME || widths[i] <= NARROWEST_NAME)
            continue;
        size_t taken = widths[i] - NARROWEST_NAME < excess ? widths[i] - NARROWEST_NAME : excess;
        widths[i] -= taken;
        excess -= taken;
    }
}

static void write_text_row(const struct pk_table *table, const struct cell *row, const size_t *widths,
                           struct pk_out *scratch, struct pk_out *out) {
    static const char *const tints[] = {"", "\033[2m", "\033[1m", "\033[31m", "\033[34m"};
    size_t owed = 0; /* spaces are written only once something follows them */
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].omitted)
            continue;
        const char *text = row[i].text;
        size_t indent = 0;
        if (table->columns[i].kind == PK_COLUMN_NAME && table->style->width) {
            indent = strspn(text, " ");
            text = pk_shorten(scratch, text + indent, widths[i] > indent + 8 ? widths[i] - indent : 8);
        }
        size_t used = indent + pk_utf8_width(pk_text_of(text)),
               width = widths[i] < WIDEST_PADDING ? widths[i] : WIDEST_PADDING;
        size_t padding = width > used ? width - used : 0;
        bool on_right = table->columns[i].kind == PK_COLUMN_NUMBER, tinted = table->style->colour && row[i].tint;
        owed += indent + (on_right ? padding : 0);
        if (*text) {
            pk_out_repeat(out, ' ', owed);
            pk_out_string(out, tinted ? tints[row[i].tint] : "");
            pk_escape_plain(out, text);
            pk_out_string(out, tinted ? "\033[0m" : "");
            owed = 0;
        }
        owed += GAP + (on_right ? 0 : padding);
    }
    pk_out_char(out, '\n');
}

static void write_rows(struct pk_table *table, struct cell *titles, struct cell *row, size_t *widths,
                       struct pk_out *out) {
    struct pk_text cells = pk_out_text(&table->cells), rest = cells;
    if (table->style->format == PK_FORMAT_CSV) {
        if (!table->has_header)
            write_csv_row(table, titles, out);
        while (next_row(table, &rest, row))
            write_csv_row(table, row, out);
    } else if (table->style->format == PK_FORMAT_MARKDOWN) {
        write_markdown_row(table, titles, out);
        write_markdown_rule(table, out);
        while (next_row(table, &rest, row))
            write_markdown_row(table, row, out);
        pk_out_char(out, '\n');
    } else {
        struct pk_out scratch = {0};
        widen(table, titles, widths);
        while (next_row(table, &rest, row))
            widen(table, row, widths);
        narrow(table, widths);
        write_text_row(table, titles, widths, &scratch, out);
        while (next_row(table, &cells, row))
            write_text_row(table, row, widths, &scratch, out);
        pk_out_absorb(out, &scratch);
    }
}

void pk_table_finish(struct pk_table *table, struct pk_out *out) {
    struct cell *cells = pk_array_alloc(2 * table->column_count, sizeof *cells);
    size_t *widths = pk_array_alloc(table->column_count, sizeof *widths);
    if (cells && widths) {
        for (size_t i = 0; i < table->column_count; i++)
            cells[i] = (struct cell){PK_TINT_BOLD, table->columns[i].title};
        write_rows(table, cells, cells + table->column_count, widths, out);
    } else {
        pk_out_fail_memory(out);
    }
    table->has_header = true;
    free(cells);
    free(widths);
    pk_out_absorb(out, &table->cells);
}
