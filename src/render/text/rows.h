/* The result of an SQL query as text, JSON, CSV or Markdown. JSON and CSV are written as the rows arrive. */
#ifndef PK_RENDER_TEXT_ROWS_H
#define PK_RENDER_TEXT_ROWS_H

#include "base/value.h"
#include "render/json.h"
#include "render/text/table.h"

/* Set `out` and `style`, and zero the rest. */
struct pk_rows {
    struct pk_out *out;
    const struct pk_style *style;
    struct pk_column *columns;
    size_t count;
    struct pk_table table;
    struct pk_json json;
    struct pk_out cell;
    struct pk_arena titles;
};

/* `rows` is a struct pk_rows. */
PK_MUST_USE bool pk_rows_begin(void *rows, const char *const *names, size_t count, struct pk_error *err);
PK_MUST_USE bool pk_rows_add(void *rows, const struct pk_value *values, struct pk_error *err);
/* Releases it, and first ends the output if the result is `whole`. */
void pk_rows_finish(struct pk_rows *rows, bool whole);

#endif
