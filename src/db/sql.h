/* Running SQL on an open store. Private to db/. */
#ifndef PK_DB_SQL_H
#define PK_DB_SQL_H

#include "base/value.h"
#include "db/file.h"
#include "db/seal.h"
#include "model/weight.h"

/* The key of a row of a long table, and the SQL that selects those of the run ?1, or of its measure ?2. */
#define PK_KEY(run, measure, id) PK_INT(((uint64_t)(run) << 32) + ((uint64_t)(measure) << 24) + (id))
#define PK_OF_RUN " WHERE key BETWEEN ?1 << 32 AND (?1 << 32) + 0xffffffff"
#define PK_OF_MEASURE " WHERE key BETWEEN (?1 << 32) + (?2 << 24) AND (?1 << 32) + (?2 << 24) + 0xffffff"

struct pk_statement {
    const char *sql;
    sqlite3_stmt *handle;
};

struct pk_store {
    sqlite3 *db;
    char *path;
    unsigned users;
    unsigned mode; /* an enum pk_store_mode */
    bool is_new;   /* it has yet to see its first commit */
    struct pk_store_file file;
    struct pk_seal seal;
    PK_VEC(struct pk_statement) statements;
};

struct pk_values {
    const struct pk_value *items;
    size_t count;
};

#define PK_VALUES(...)                                                                                                 \
    ((struct pk_values){(struct pk_value[]){__VA_ARGS__},                                                              \
                        sizeof((struct pk_value[]){__VA_ARGS__}) / sizeof(struct pk_value)})
#define PK_NO_VALUES ((struct pk_values){0})

/* An integer if the weight is whole. */
static inline struct pk_value pk_value_of_weight(pk_weight weight) {
    return weight % PK_WEIGHT_ONE ? PK_REAL(pk_weight_real(weight)) : PK_INT(pk_weight_round(weight));
}

typedef bool pk_row_fn(void *context, sqlite3_stmt *row, struct pk_error *err);

/* Runs one statement and hands each row to `visit`, which may be NULL. `sql` must be static: statements are kept
 * under its address. */
PK_MUST_USE bool pk_sql_each(struct pk_store *store, const char *sql, struct pk_values values, pk_row_fn *visit,
                             void *context, struct pk_error *err);
#define pk_sql_run(store, sql, values, err) pk_sql_each(store, sql, values, NULL, NULL, err)
/* The first column of the last row, or 0 if there is no row. */
PK_MUST_USE bool pk_sql_int(struct pk_store *store, const char *sql, struct pk_values values, int64_t *result,
                            struct pk_error *err);
PK_MUST_USE bool pk_sql_script(struct pk_store *store, const char *sql, struct pk_error *err);

/* A text or blob column; empty for NULL. Text has a NUL after it. */
PK_MUST_USE bool pk_sql_bytes(sqlite3_stmt *row, int column, struct pk_text *bytes, struct pk_error *err);

/* Of a key, this is the id. */
static inline uint32_t pk_sql_u32(sqlite3_stmt *row, int column) {
    return (uint32_t)sqlite3_column_int64(row, column);
}

/* A number, as pk_value_of_weight gave it. */
static inline pk_weight pk_sql_weight(sqlite3_stmt *row, int column) {
    return sqlite3_column_type(row, column) == SQLITE_INTEGER ? pk_weight_of(sqlite3_column_int64(row, column))
                                                              : pk_weight_of_real(sqlite3_column_double(row, column));
}

/* For what was read from a store, which may come from anyone. `what` is a plural. */
static inline bool pk_expect(bool holds, const char *what, struct pk_error *err) {
    return holds || pk_fail(err, PK_E_STORE, "the store is damaged: a run's %s make no sense", what);
}

/* Sets `err` from the connection's last error. */
void pk_sql_blame(const struct pk_store *store, struct pk_error *err);
#define pk_fail_sql(store, err) (pk_sql_blame(store, err), pk_false())

#endif
