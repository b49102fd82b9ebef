#include "db/query.h"

#include "db/events_table.h"
#include "db/sql.h"

static bool copy_column(struct pk_listing *listing, sqlite3_stmt *row, int column, const char **copy,
                        struct pk_error *err) {
    struct pk_text text;
    return pk_sql_bytes(row, column, &text, err) &&
           ((*copy = pk_arena_copy(&listing->arena, text.at, text.length)) || pk_fail_memory(err));
}

static bool list_measure(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_listing *listing = context;
    if (!sqlite3_column_int64(row, 0) || !listing->runs.count) {
        struct pk_listed_run run = {.profiles = sqlite3_column_int64(row, 6), .first_measure = listing->measures.count};
        if (!copy_column(listing, row, 1, &run.name, err) || !copy_column(listing, row, 2, &run.kind, err) ||
            !copy_column(listing, row, 3, &run.imported, err) ||
            !copy_column(listing, row, 4, &run.default_measure, err) ||
            !copy_column(listing, row, 5, &run.format, err) || !pk_vec_push(&listing->runs, run, err))
            return false;
    }
    bool is_whole = sqlite3_column_type(row, 9) == SQLITE_INTEGER;
    struct pk_listed_measure measure = {.total = is_whole ? pk_weight_of(sqlite3_column_int64(row, 9))
                                                          : pk_weight_of_real(sqlite3_column_double(row, 9))};
    listing->runs.items[listing->runs.count - 1].measure_count++;
    return copy_column(listing, row, 7, &measure.name, err) && copy_column(listing, row, 8, &measure.unit, err) &&
           pk_vec_push(&listing->measures, measure, err);
}

bool pk_store_list(struct pk_store *store, struct pk_listing *out, struct pk_error *err) {
    return pk_sql_each(store,
                       "SELECT m.id, r.name, r.kind, r.imported, r.default_measure,"
                       " (SELECT group_concat(DISTINCT format) FROM pk_profiles WHERE run = r.id),"
                       " (SELECT count(*) FROM pk_profiles WHERE run = r.id), m.name, m.unit, m.total "
                       "FROM pk_runs r JOIN pk_measures m ON m.run = r.id ORDER BY r.sequence, m.id",
                       PK_NO_VALUES, list_measure, out, err);
}

void pk_listing_fini(struct pk_listing *listing) {
    pk_vec_free(&listing->runs);
    pk_vec_free(&listing->measures);
    pk_arena_fini(&listing->arena);
}

static bool fail_query(const struct pk_store *store, struct pk_error *err) {
    if (sqlite3_errcode(store->db) != SQLITE_ERROR)
        return pk_fail_sql(store, err);
    pk_error_set(err, PK_E_USAGE, "SQL: %s", sqlite3_errmsg(store->db));
    if (strstr(err->text, "no such table"))
        pk_error_append(err, ". The views are runs, profiles, measures, functions, stacks, samples, frames, nodes, "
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
