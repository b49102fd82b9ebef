/* Opening a store, its transactions, and finding runs. */
#include "db/sql.h"

#include "base/io/cursor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define APPLICATION_ID 0x70726f66 /* "prof" */
#define SCHEMA_VERSION 1
#define QUOTED(number) #number
#define AS_SQL(number) QUOTED(number)

enum {
    HEADER_BYTES = 100,
    JOURNAL_OFFSET = 18,
    SCHEMA_COOKIE_OFFSET = 40,
    VERSION_OFFSET = 60,
    APPLICATION_OFFSET = 68
};
enum { LONGEST_WAIT_MS = 20 };

extern const char pk_asset_schema_sql[];

static bool check_version(const char *path, int64_t version, struct pk_error *err) {
    if (version > SCHEMA_VERSION)
        return pk_fail(err, PK_E_STORE, "%s: the store has format %lld, from a newer profkit; this one reads up to %d",
                       path, (long long)version, SCHEMA_VERSION);
    return true;
}

/* A database that never had a table: what a store is for a moment while it is being made. */
static bool is_blank_database(const char *header, size_t length) {
    static const char zeros[4];
    return length == HEADER_BYTES && pk_text_starts((struct pk_text){header, length}, "SQLite format 3") &&
           header[JOURNAL_OFFSET] == 1 && memcmp(header + SCHEMA_COOKIE_OFFSET, zeros, sizeof zeros) == 0 &&
           memcmp(header + VERSION_OFFSET, zeros, sizeof zeros) == 0 &&
           memcmp(header + APPLICATION_OFFSET, zeros, sizeof zeros) == 0;
}

/* SQLite may recover or checkpoint a file just by opening it, so it only gets to see ours. */
static bool check_header(const char *path, enum pk_store_mode mode, struct pk_error *err) {
    char header[HEADER_BYTES];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t length = fd >= 0 ? read(fd, header, sizeof header) : errno == ENOENT ? 0 : -1;
    if (length < 0)
        pk_error_set_errno(err, "%s: cannot open the store", path);
    if (fd >= 0)
        close(fd);
    if (length < 0)
        return false;
    if (!length || is_blank_database(header, (size_t)length))
        return mode == PK_STORE_CREATE || pk_fail(err, PK_E_NOT_FOUND, "there is no store at %s", path);
    struct pk_cursor cur = pk_cursor_over((struct pk_text){header, (size_t)length}, 0);
    cur.big_endian = true;
    bool is_sqlite = pk_text_starts(pk_cursor_bytes(&cur, VERSION_OFFSET), "SQLite format 3");
    uint32_t version = pk_cursor_u32(&cur);
    pk_cursor_bytes(&cur, APPLICATION_OFFSET - VERSION_OFFSET - 4);
    if (!is_sqlite || pk_cursor_u32(&cur) != APPLICATION_ID)
        return pk_fail(err, PK_E_STORE, "%s: this is %s, not a profkit store; choose another file with --db", path,
                       is_sqlite ? "another program's database" : "a damaged file or no database at all");
    return check_version(path, version, err);
}

static int wait_for_lock(void *context, int attempts) {
    (void)context;
    sqlite3_sleep(attempts < LONGEST_WAIT_MS ? attempts + 1 : LONGEST_WAIT_MS);
    return 1;
}

bool pk_store_check_writable(const char *path, struct pk_error *err) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(pk_base_name(path) - path), path);
    if (access(folder, W_OK) != 0)
        return pk_fail_errno(err, "%s: cannot write in the store's folder", path);
    return access(path, W_OK) == 0 || errno == ENOENT || pk_fail_errno(err, "%s: cannot write to the store", path);
}

static bool has_log(const char *path) {
    char log[PATH_MAX + 8];
    snprintf(log, sizeof log, "%s-wal", path);
    return access(log, F_OK) == 0;
}

static bool connect(struct pk_store *store, enum pk_store_mode mode, struct pk_error *err) {
    bool is_writable = pk_store_check_writable(store->path, err);
    if (!is_writable && mode != PK_STORE_READ)
        return false;
    /* A reader of a write-ahead log has to create files beside it. Where it may not, and there is no log, the store is
     * whole as it stands and is read without locks. */
    bool as_is = !is_writable && !has_log(store->path);
    /* As a URI with every special byte escaped, a path such as ":memory:" names a file. */
    struct pk_out uri = {0};
    pk_out_string(&uri, store->path[0] == '/' ? "file://" : "file:./");
    for (const char *c = store->path; *c; c++)
        pk_out_printf(&uri, strchr("%?#", *c) ? "%%%02x" : "%c", *c);
    pk_out_string(&uri, as_is ? "?immutable=1" : "");
    const char *name = pk_out_text(&uri).at;
    int flags = SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | (as_is ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE) |
                (mode == PK_STORE_CREATE ? SQLITE_OPEN_CREATE : 0);
    bool ok = pk_out_flush(&uri, err) &&
              (sqlite3_open_v2(name, &store->db, flags, NULL) == SQLITE_OK || pk_fail_sql(store, err));
    pk_out_fini(&uri);
    if (!ok)
        return false;
    sqlite3_busy_handler(store->db, wait_for_lock, NULL);
    /* A store may come from anyone. Its triggers do not run, and nothing reaches another file through it. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_limit(store->db, SQLITE_LIMIT_ATTACHED, 0);
    return pk_sql_script(store, "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF; PRAGMA cell_size_check = ON",
                         err);
}

static bool read_version(struct pk_store *store, int64_t *version, struct pk_error *err) {
    return pk_sql_int(store, "PRAGMA user_version", PK_NO_VALUES, version, err) &&
           check_version(store->path, *version, err);
}

/* The schema and the first run share one transaction, ahead of the switch to a write-ahead log. So the file's own
 * header identifies the store, and with nothing yet to protect or to read, each page is written once and not twice. */
static bool begin_with_schema(struct pk_store *store, struct pk_error *err) {
    int64_t version;
    if (!pk_sql_script(store, "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; BEGIN IMMEDIATE", err) ||
        !read_version(store, &version, err))
        return false;
    store->is_new = !version;
    if (!store->is_new)
        return pk_sql_script(store, "COMMIT", err);
    return pk_sql_script(store, pk_asset_schema_sql, err) &&
           pk_sql_script(store, "PRAGMA application_id = " AS_SQL(APPLICATION_ID), err) &&
           pk_sql_script(store, "PRAGMA user_version = " AS_SQL(SCHEMA_VERSION), err);
}

static bool use_log(struct pk_store *store, struct pk_error *err) {
    /* Two processes that both switch can get SQLITE_BUSY without the busy handler being asked. */
    int status;
    for (int attempts = 0;
         (status = sqlite3_exec(store->db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL)) == SQLITE_BUSY;)
        wait_for_lock(NULL, attempts++);
    return status == SQLITE_OK || pk_fail_sql(store, err);
}

static bool prepare_for(struct pk_store *store, enum pk_store_mode mode, struct pk_error *err) {
    int64_t version;
    if ((mode == PK_STORE_READ && !pk_sql_script(store, "PRAGMA query_only = ON; BEGIN", err)) ||
        !read_version(store, &version, err))
        return false;
    if (!version && mode != PK_STORE_CREATE)
        return pk_fail(err, PK_E_NOT_FOUND, "there is no store at %s", store->path);
    return mode == PK_STORE_READ ||
           ((version || begin_with_schema(store, err)) && (store->is_new || use_log(store, err)));
}

bool pk_store_open(const char *path, enum pk_store_mode mode, struct pk_store **out, struct pk_error *err) {
    struct pk_store *store;
    if (!check_header(path, mode, err) || !pk_array_new(store, 1, err))
        return false;
    store->users = 1;
    store->path = strdup(path);
    if ((!store->path && !pk_fail_memory(err)) || !connect(store, mode, err) || !prepare_for(store, mode, err)) {
        pk_store_close(store);
        return false;
    }
    *out = store;
    return true;
}

void pk_store_close(struct pk_store *store) {
    if (!store || --store->users)
        return;
    for (size_t i = 0; i < store->statements.count; i++)
        sqlite3_finalize(store->statements.items[i].handle);
    sqlite3_close(store->db);
    pk_vec_free(&store->statements);
    free(store->path);
    free(store);
}

bool pk_store_begin(struct pk_store *store, struct pk_error *err) {
    return store->is_new || pk_sql_script(store, "BEGIN IMMEDIATE", err);
}

/* SQLite dirties each page that it cuts off, and logs those that overflow its cache. In one transaction, giving space
 * back would first take as much again, so each step is one of its own and fits the cache. */
static void give_back_space(struct pk_store *store) {
    enum { STEP_PAGES = 100 };
    struct pk_error ignored;
    int64_t pages;
    char step[64];
    snprintf(step, sizeof step, "PRAGMA incremental_vacuum(%d)", STEP_PAGES);
    bool ok = pk_sql_int(store, "PRAGMA freelist_count", PK_NO_VALUES, &pages, &ignored);
    for (; ok && pages > 0; pages -= STEP_PAGES)
        ok = pk_sql_script(store, step, &ignored);
}

bool pk_store_commit(struct pk_store *store, struct pk_error *err) {
    if (!pk_sql_script(store, "COMMIT", err))
        return false;
    /* The runs are safe now. What fails from here on is left to a later writer. */
    if (store->freed_pages)
        give_back_space(store);
    store->freed_pages = false;
    if (store->is_new)
        sqlite3_exec(store->db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
    store->is_new = false;
    return true;
}

bool pk_store_find(struct pk_store *store, const char *name, int64_t *id, struct pk_error *err) {
    if (name)
        return pk_sql_int(store, "SELECT id FROM pk_runs WHERE name = ?", PK_VALUES(PK_STRING(name)), id, err);
    return pk_sql_int(store, "SELECT id FROM pk_runs ORDER BY sequence DESC LIMIT 1", PK_NO_VALUES, id, err);
}
