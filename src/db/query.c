#include "db/query.h"

#include "db/events_table.h"
#include "db/sql.h"

static bool fail_query(const struct pk_store *store, struct pk_error *err) {
    if (sqlite3_errcode(store->db) != SQLITE_ERROR)
        return pk_fail_sql(store, err);
    pk_error_set(err, PK_E_USAGE, "SQL: %s", sqlite3_errmsg(store->db));
    if (strstr(err->text, "no such table"))
        pk_error_append(err,
                        ". The views are runs, tags, profiles, measures, functions, stacks, samples, frames, nodes, "
                        "labels, notes and events");
    return false;
}

static bool prepare_query(struct pk_store *store, const char *sql, sqlite3_stmt **query, struct pk_error *err) {
    sqlite3_stmt *second = NULL;
    if (sqlite3_prepare_v2(store->db, sql, -1, query, &sql) != SQLITE_OK)
        return fail_query(store, err);
    bool is_alone = sqlite3_prepare_v2(store->db, sql, -1, &second, NULL) == SQLITE_OK && !second;
    sqlite3_finalize(second);
    if (*query && (!sqlite3_stmt_readonly(*query) || !sqlite3_column_count(*query)))
        return pk_fail(err, PK_E_USAGE, "`profkit sql` is read-only: give a query, such as SELECT * FROM runs");
    return (*query && is_alone) || pk_fail(err, PK_E_USAGE, "give exactly one SQL statement");
}

static bool read_value(sqlite3_stmt *row, int column, struct pk_value *value, struct pk_error *err) {
    switch (sqlite3_column_type(row, column)) {
    case SQLITE_INTEGER:
        *value = PK_INT(sqlite3_column_int64(row, column));
        return true;
    case SQLITE_FLOAT:
        *value = PK_REAL(sqlite3_column_double(row, column));
        return true;
    case SQLITE_TEXT:
        value->type = PK_VALUE_TEXT;
        return pk_sql_bytes(row, column, &value->bytes, err);
    case SQLITE_BLOB:
        value->type = PK_VALUE_BLOB;
        return pk_sql_bytes(row, column, &value->bytes, err);
    default:
        *value = PK_NULL;
        return true;
    }
}

bool pk_store_query(struct pk_store *store, const char *sql, const struct pk_result_sink *sink, struct pk_error *err) {
    sqlite3_stmt *query = NULL;
    const char **names = NULL;
    struct pk_value *values = NULL;
    struct pk_arena arena = {0};
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_VIEW, 1, NULL);
    bool ok = pk_events_table_register(store, err) && prepare_query(store, sql, &query, err);
    int count = sqlite3_column_count(query);
    ok = ok && pk_array_new(names, (size_t)count, err) && pk_array_new(values, (size_t)count, err);
    for (int i = 0; ok && i < count; i++) {
        const char *name = sqlite3_column_name(query, i);
        ok = (name && (names[i] = pk_arena_copy(&arena, name, strlen(name)))) || pk_fail_memory(err);
    }
    ok = ok && sink->begin(sink->context, names, (size_t)count, err);
    for (int status; ok && (status = sqlite3_step(query)) != SQLITE_DONE;) {
        ok = status == SQLITE_ROW || fail_query(store, err);
        for (int i = 0; ok && i < count; i++)
            ok = read_value(query, i, &values[i], err);
        ok = ok && sink->row(sink->context, values, err);
    }
    sqlite3_finalize(query);
    pk_arena_fini(&arena);
    free(names);
    free(values);
    return ok;
}
