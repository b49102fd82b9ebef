#include "db/writer.h"

struct pk_value pk_writer_array(struct pk_writer *writer, size_t column) {
    struct pk_out *array = &writer->arrays[column];
    pk_out_string(array, array->bytes.count ? "]" : "[]");
    return PK_TEXT(pk_out_text(array));
}

bool pk_writer_put(struct pk_writer *writer, const struct pk_insert *insert, const struct pk_value *values,
                   size_t count, struct pk_error *err) {
    for (size_t i = 0; i < PK_BLOCK_ARRAYS; i++) {
        if (!pk_out_flush(&writer->arrays[i], err))
            return false;
        pk_out_clear(&writer->arrays[i]);
    }
    struct pk_values row = {values, count};
    return writer->stored.profiles ? pk_sql_run(writer->rows.store, insert->replace, row, err)
                                   : pk_inserts_add(&writer->rows, insert, row, err);
}

void pk_writer_fini(struct pk_writer *writer) {
    for (size_t i = 0; i < PK_BLOCK_ARRAYS; i++)
        pk_out_fini(&writer->arrays[i]);
    pk_inserts_fini(&writer->rows);
}
