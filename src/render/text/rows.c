#include "render/text/rows.h"

enum { ROWS_PER_FLUSH = 1024 };

bool pk_rows_begin(void *rows, const char *const *names, size_t count, struct pk_error *err) {
    struct pk_rows *self = rows;
    if (!pk_array_new(self->columns, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!(self->columns[i].title = pk_arena_copy(&self->titles, names[i], strlen(names[i]))))
            return pk_fail_memory(err);
    self->table = (struct pk_table){.style = self->style, .columns = self->columns, .column_count = count};
    self->json.out = self->out;
    if (self->style->format != PK_FORMAT_JSON)
        return true;
    pk_json_open(&self->json, NULL, '{');
    pk_json_open(&self->json, "columns", '[');
    for (size_t i = 0; i < count; i++)
        pk_json_string(&self->json, NULL, names[i]);
    pk_json_close(&self->json, ']');
    pk_json_open(&self->json, "rows", '[');
    return true;
}

static const char *as_text(struct pk_out *cell, const struct pk_value *value) {
    pk_out_clear(cell);
    if (value->type == PK_VALUE_INT)
        pk_out_int(cell, value->whole);
    else if (value->type == PK_VALUE_REAL)
        pk_out_printf(cell, "%.15g", value->real);
    else if (value->type == PK_VALUE_TEXT)
        return value->bytes.at;
    for (size_t i = 0; value->type == PK_VALUE_BLOB && i < value->bytes.length; i++)
        pk_out_printf(cell, "%02x", (unsigned char)value->bytes.at[i]);
    return pk_out_text(cell).at;
}

static void add_json(struct pk_rows *rows, const struct pk_value *values) {
    pk_json_open(&rows->json, NULL, '{');
    for (size_t i = 0; i < rows->table.column_count; i++) {
        const char *key = rows->columns[i].title;
        if (values[i].type == PK_VALUE_INT)
            pk_json_int(&rows->json, key, values[i].whole);
        else if (values[i].type == PK_VALUE_REAL)
            pk_json_real(&rows->json, key, values[i].real);
        else
            pk_json_string(&rows->json, key, values[i].type == PK_VALUE_NULL ? NULL : as_text(&rows->cell, &values[i]));
    }
    pk_json_close(&rows->json, '}');
}

bool pk_rows_add(void *rows, const struct pk_value *values, struct pk_error *err) {
    struct pk_rows *self = rows;
    if (self->style->format == PK_FORMAT_JSON)
        add_json(self, values);
    for (size_t i = 0; self->style->format != PK_FORMAT_JSON && i < self->table.column_count; i++) {
        if (values[i].type == PK_VALUE_TEXT || values[i].type == PK_VALUE_BLOB)
            self->columns[i].kind = PK_COLUMN_TEXT;
        pk_table_cell(&self->table, as_text(&self->cell, &values[i]));
    }
    if (++self->count % ROWS_PER_FLUSH)
        return true;
    if (self->style->format == PK_FORMAT_CSV)
        pk_table_finish(&self->table, self->out);
    return pk_out_flush(&self->table.cells, err) && pk_out_flush(self->out, err);
}

void pk_rows_finish(struct pk_rows *rows, bool whole) {
    if (whole && rows->style->format == PK_FORMAT_JSON) {
        pk_json_close(&rows->json, ']');
        pk_json_close(&rows->json, '}');
    } else if (whole) {
        pk_table_finish(&rows->table, rows->out);
    }
    pk_out_fini(&rows->table.cells);
    pk_out_absorb(rows->out, &rows->cell);
    pk_arena_fini(&rows->titles);
    free(rows->columns);
}
