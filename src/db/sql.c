#include "db/sql.h"

#include <errno.h>

void pk_sql_blame(const struct pk_store *store, struct pk_error *err) {
    int code = sqlite3_errcode(store->db) & 0xff;
    int cause = store->seal.cause ? store->seal.cause : sqlite3_system_errno(store->db);
    if (store->seal.bad_page) {
        pk_error_set(err, PK_E_STORE,
                     "%s: the store is damaged, or another program has written to it: page %u does not match its "
                     "checksum",
                     store->path, store->seal.bad_page);
    } else if (code == SQLITE_FULL) {
        pk_error_set(err, PK_E_FULL, "%s: the disk is full", store->path);
    } else if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause) {
        pk_error_set(err, cause == ENOSPC || cause == EDQUOT ? PK_E_FULL : PK_E_STORE, "%s: %s (%s)", store->path,
                     sqlite3_errmsg(store->db), strerror(cause));
    } else {
        bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
        pk_error_set(err, code == SQLITE_NOMEM ? PK_E_MEMORY : PK_E_STORE, "%s: %s%s", store->path,
                     damaged ? "the store is damaged: " : "", sqlite3_errmsg(store->db));
    }
}

static bool prepare(struct pk_store *store, const char *sql, sqlite3_stmt **handle, struct pk_error *err) {
    for (size_t i = store->statements.count; i-- > 0;) {
        if (store->statements.items[i].sql == sql) {
            *handle = store->statements.items[i].handle;
            return true;
        }
    }
    if (!pk_vec_reserve(&store->statements, store->statements.count + 1, err))
        return false;
    if (sqlite3_prepare_v2(store->db, sql, -1, handle, NULL) != SQLITE_OK)
        return pk_fail_sql(store, err);
    store->statements.items[store->statements.count++] = (struct pk_statement){sql, *handle};
    return true;
}

static int bind(sqlite3_stmt *handle, int at, const struct pk_value *value) {
    switch (value->type) {
    case PK_VALUE_INT:
        return sqlite3_bind_int64(handle, at, value->whole);
    case PK_VALUE_REAL:
        return sqlite3_bind_double(handle, at, value->real);
    case PK_VALUE_TEXT:
        return sqlite3_bind_text64(handle, at, value->bytes.at, value->bytes.length, SQLITE_STATIC, SQLITE_UTF8);
    case PK_VALUE_BLOB:
        return sqlite3_bind_blob64(handle, at, value->bytes.at, value->bytes.length, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(handle, at);
    }
}

bool pk_sql_each(struct pk_store *store, const char *sql, struct pk_values values, pk_row_fn *visit, void *context,
                 struct pk_error *err) {
    sqlite3_stmt *handle;
    if (!prepare(store, sql, &handle, err))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < values.count; i++)
        ok = bind(handle, (int)i + 1, &values.items[i]) == SQLITE_OK || pk_fail_sql(store, err);
    for (int status; ok && (status = sqlite3_step(handle)) != SQLITE_DONE;) {
        if (status != SQLITE_ROW)
            ok = pk_fail_sql(store, err);
        else if (visit)
            ok = visit(context, handle, err) || pk_wrap(err, "%s", store->path);
    }
    sqlite3_reset(handle);
    return ok;
}

static bool keep_int(void *result, sqlite3_stmt *row, struct pk_error *err) {
    (void)err;
    *(int64_t *)result = sqlite3_column_int64(row, 0);
    return true;
}

bool pk_sql_int(struct pk_store *store, const char *sql, struct pk_values values, int64_t *result,
                struct pk_error *err) {
    *result = 0;
    return pk_sql_each(store, sql, values, keep_int, result, err);
}

bool pk_sql_script(struct pk_store *store, const char *sql, struct pk_error *err) {
    return sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK || pk_fail_sql(store, err);
}

bool pk_sql_bytes(sqlite3_stmt *row, int column, struct pk_text *bytes, struct pk_error *err) {
    const char *at = (const char *)sqlite3_column_text(row, column);
    if (!at && sqlite3_errcode(sqlite3_db_handle(row)) == SQLITE_NOMEM)
        return pk_fail_memory(err);
    *bytes = at ? (struct pk_text){at, (size_t)sqlite3_column_bytes(row, column)} : pk_text_of("");
    return true;
}
