#include "db/copy.h"

#include "db/sql.h"

/* Runs a statement on `to` with the source's origin, history and time of import as ?1 to ?3, and the target as ?4. */
struct relay {
    struct pk_copy *copy;
    const char *sql;
    pk_row_fn *visit;
    bool ok;
    struct pk_error *err;
};

/* The outer query would put the wrong store's name before an error. */
static bool relay_identity(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct relay *relay = context;
    struct pk_text origin, history, imported;
    if (!pk_sql_bytes(row, 0, &origin, err) || !pk_sql_bytes(row, 1, &history, err) ||
        !pk_sql_bytes(row, 2, &imported, err))
        return false;
    relay->ok =
        pk_sql_each(relay->copy->to, relay->sql,
                    PK_VALUES(PK_TEXT(origin), PK_TEXT(history), PK_TEXT(imported), PK_INT(relay->copy->target)),
                    relay->visit, relay->copy, relay->err);
    return true;
}

static bool with_identity(struct pk_copy *copy, const char *sql, pk_row_fn *visit, struct pk_error *err) {
    struct relay relay = {.copy = copy, .sql = sql, .visit = visit, .ok = true, .err = err};
    return pk_sql_each(copy->from, "SELECT origin, history, imported FROM pk_runs WHERE id = ?",
                       PK_VALUES(PK_INT(copy->source)), relay_identity, &relay, err) &&
           relay.ok;
}

static bool keep_match(void *context, sqlite3_stmt *row, struct pk_error *err) {
    (void)err;
    struct pk_copy *copy = context;
    copy->target = sqlite3_column_int64(row, 0);
    copy->is_behind = sqlite3_column_int(row, 1);
    return true;
}

bool pk_copy_find(struct pk_copy *copy, struct pk_error *err) {
    copy->target = 0;
    copy->is_behind = false;
    return with_identity(copy,
                         "SELECT id, length(history) < length(?2) FROM pk_runs WHERE origin = ?1 AND id <> ?4"
                         " AND substr(history, 1, length(?2)) = substr(?2, 1, length(history))"
                         " ORDER BY length(history) DESC LIMIT 1",
                         keep_match, err);
}

static bool copy_tags(const struct pk_copy *copy, const struct pk_run *run, struct pk_error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < run->tags.count; i++)
        ok = pk_store_tag(copy->to, copy->target, pk_strtab_text(&run->strings, run->tags.items[i].key),
                          pk_strtab_text(&run->strings, run->tags.items[i].value), err);
    return ok;
}

bool pk_copy_make(struct pk_copy *copy, const char *name, struct pk_error *err) {
    struct pk_run *run = NULL, *earlier = NULL;
    bool ok =
        (!copy->is_behind || pk_store_load_outline(copy->to, copy->target, &earlier, err)) &&
        pk_store_load(copy->from, copy->source, &run, err) &&
        pk_run_string(run, pk_text_of(earlier ? pk_run_text(earlier, earlier->name) : name), &run->name, err) &&
        pk_store_save(copy->to, run, &copy->target, err) &&
        with_identity(copy, "UPDATE pk_runs SET origin = ?1, history = ?2, imported = ?3 WHERE id = ?4", NULL, err) &&
        copy_tags(copy, run, err) && (!earlier || copy_tags(copy, earlier, err));
    pk_run_free(run);
    pk_run_free(earlier);
    return ok;
}
