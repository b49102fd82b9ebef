#include "db/inserts.h"

struct pk_row_group {
    const struct pk_insert *insert;
    size_t rows, columns;
};

static bool has_bytes(const struct pk_value *value) {
    return value->type == PK_VALUE_TEXT || value->type == PK_VALUE_BLOB;
}

static bool fits_last_group(const struct pk_inserts *inserts, const struct pk_insert *insert) {
    const struct pk_row_group *last = inserts->groups.count ? &inserts->groups.items[inserts->groups.count - 1] : NULL;
    return last && last->insert == insert && last->rows < PK_GROUP_ROWS;
}

bool pk_inserts_add(struct pk_inserts *inserts, const struct pk_insert *insert, struct pk_values row,
                    struct pk_error *err) {
    if (!fits_last_group(inserts, insert) &&
        ((inserts->store && !pk_inserts_send(inserts, inserts->store, err)) ||
         !pk_vec_push(&inserts->groups, ((struct pk_row_group){.insert = insert, .columns = row.count}), err)))
        return false;
    if (!pk_vec_reserve(&inserts->values, inserts->values.count + row.count, err))
        return false;
    for (size_t i = 0; i < row.count; i++) {
        struct pk_value *value = &inserts->values.items[inserts->values.count++];
        *value = row.items[i];
        if (has_bytes(value)) {
            value->whole = (int64_t)inserts->bytes.bytes.count;
            pk_out_bytes(&inserts->bytes, value->bytes.at, value->bytes.length);
        }
    }
    inserts->groups.items[inserts->groups.count - 1].rows++;
    return true;
}

static bool send_group(struct pk_store *store, const struct pk_row_group *group, const struct pk_value *values,
                       struct pk_error *err) {
    if (group->rows == PK_GROUP_ROWS)
        return pk_sql_run(store, group->insert->group, ((struct pk_values){values, group->rows * group->columns}), err);
    for (size_t i = 0; i < group->rows; i++)
        if (!pk_sql_run(store, group->insert->one, ((struct pk_values){values + i * group->columns, group->columns}),
                        err))
            return false;
    return true;
}

bool pk_inserts_send(struct pk_inserts *inserts, struct pk_store *store, struct pk_error *err) {
    const char *bytes = pk_out_text(&inserts->bytes).at;
    bool ok = pk_out_flush(&inserts->bytes, err);
    for (size_t i = 0; ok && i < inserts->values.count; i++)
        if (has_bytes(&inserts->values.items[i]))
            inserts->values.items[i].bytes.at = bytes + inserts->values.items[i].whole;
    for (size_t i = 0, first = 0; ok && i < inserts->groups.count; i++) {
        const struct pk_row_group *group = &inserts->groups.items[i];
        ok = send_group(store, group, inserts->values.items + first, err);
        first += group->rows * group->columns;
    }
    inserts->groups.count = inserts->values.count = 0;
    pk_out_clear(&inserts->bytes);
    return ok;
}

void pk_inserts_fini(struct pk_inserts *inserts) {
    pk_vec_free(&inserts->groups);
    pk_vec_free(&inserts->values);
    pk_out_fini(&inserts->bytes);
}
