/* A table of text cells, written as aligned text, Markdown or CSV. Failure is sticky, and reaches the output. */
#ifndef PK_RENDER_TEXT_TABLE_H
#define PK_RENDER_TEXT_TABLE_H

#include "render/format.h"

enum pk_column_kind {
    PK_COLUMN_NUMBER, /* on the right. Written by us, so CSV does not guard its sign. */
    PK_COLUMN_TEXT,
    PK_COLUMN_NAME, /* text that is shortened to fit the terminal; leading spaces are kept as indentation */
};

struct pk_column {
    const char *title;
    enum pk_column_kind kind;
    bool omitted; /* its cells are taken and not shown */
};

enum pk_tint { PK_TINT_NONE, PK_TINT_DIM, PK_TINT_BOLD, PK_TINT_WORSE, PK_TINT_BETTER };

/* Set `style`, `columns` and `column_count`, zero the rest, and add cells row by row. Cells are escaped on output. */
struct pk_table {
    const struct pk_style *style;
    const struct pk_column *columns;
    size_t column_count;
    struct pk_out cells;
    enum pk_tint tint; /* for the cells added from now on, where there is colour */
    bool has_header;
};

/* Adds a cell whose text the caller writes to the result. */
struct pk_out *pk_table_new_cell(struct pk_table *table);
void pk_table_cell(struct pk_table *table, const char *text);
#define pk_table_printf(table, ...) pk_out_printf(pk_table_new_cell(table), __VA_ARGS__)
/* In human units, or as a plain integer in CSV. */
void pk_table_amount(struct pk_table *table, pk_weight amount, const char *unit);
/* "12.50%", or "12.50" in CSV, with the sign of `part`. */
void pk_table_percent(struct pk_table *table, pk_weight part, pk_weight whole);
/* Writes the table and releases its cells. In CSV, more rows may follow and be finished in their turn. */
void pk_table_finish(struct pk_table *table, struct pk_out *out);

#endif
