/* Opening a store, its transactions, and finding runs. */
#include "db/store.h"

#include "db/migrate.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

enum { LONGEST_WAIT_MS = 20, LOG_PAGES_WORTH_FOLDING = 1000 };

static int wait_for_lock(void *context, int attempts) {
    (void)context;
    sqlite3_sleep(attempts < LONGEST_WAIT_MS ? attempts + 1 : LONGEST_WAIT_MS);
    return 1;
}

/* SQLite's own rule, but for the readers that it does not know of. */
static int fold_long_log(void *context, sqlite3 *db, const char *name, int pages) {
    if (pages >= LOG_PAGES_WORTH_FOLDING && !pk_store_file_is_frozen(context))
        sqlite3_wal_checkpoint(db, name);
    return SQLITE_OK;
}

bool pk_store_check_writable(const char *path, struct pk_error *err) {
    return pk_store_file_check_writable(path, err);
}

bool pk_is_store(const char *path) {
    struct stat status;
    struct pk_store_file file;
    struct pk_error ignored;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    bool is_store = pk_store_file_open(&file, path, false, false, &ignored);
    pk_store_file_close(&file);
    return is_store;
}

/* `as_is` reads the main file alone, without locks. */
static bool connect(struct pk_store *store, bool as_is, struct pk_error *err) {
    struct pk_out uri = {0};
    pk_out_string(&uri, "file://");
    for (const char *c = store->file.real_path; *c; c++)
        pk_out_printf(&uri, strchr("%?#", *c) ? "%%%02x" : "%c", *c);
    pk_out_string(&uri, as_is ? "?immutable=1" : "");
    const char *name = pk_out_text(&uri).at;
    int flags = SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | (as_is ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);
    bool ok = pk_out_flush(&uri, err) && pk_seal_init(&store->seal, err) &&
              (sqlite3_open_v2(name, &store->db, flags, store->seal.name) == SQLITE_OK || pk_fail_sql(store, err));
    pk_out_fini(&uri);
    if (!ok)
        return false;
    sqlite3_busy_handler(store->db, wait_for_lock, NULL);
    sqlite3_wal_hook(store->db, fold_long_log, &store->file);
    /* A store may come from anyone. Its triggers do not run, and nothing reaches another file through it. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_limit(store->db, SQLITE_LIMIT_ATTACHED, 0);
    /* A connection that has the store to itself keeps the log's index in memory. */
    return (store->mode != PK_STORE_SHRINK || pk_sql_script(store, "PRAGMA locking_mode = EXCLUSIVE", err)) &&
           pk_sql_script(store, "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF; PRAGMA cell_size_check = ON",
                         err);
}

static void disconnect(struct pk_store *store) {
    for (size_t i = 0; i < store->statements.count; i++)
        sqlite3_finalize(store->statements.items[i].handle);
    pk_vec_free(&store->statements);
    sqlite3_close(store->db);
    store->db = NULL;
    pk_seal_fini(&store->seal);
}

/* The header is not the last word: the first transaction may have been cut short, and is then rolled back. */
static bool read_version(struct pk_store *store, int64_t *version, struct pk_error *err) {
    return pk_schema_version(store, version, err) &&
           (*version || store->mode == PK_STORE_CREATE ||
            pk_fail(err, PK_E_NOT_FOUND, "there is no store at %s", store->path));
}

static bool start_reading(struct pk_store *store, bool as_is, struct pk_error *err) {
    int64_t version;
    return connect(store, as_is, err) && pk_sql_script(store, "BEGIN", err) && read_version(store, &version, err) &&
           pk_schema_put_on_lens(store, version, err) && pk_sql_script(store, "PRAGMA query_only = ON", err);
}

/* A reader of a write-ahead log makes files beside it, which takes permission and room. */
static bool open_to_read(struct pk_store *store, struct pk_error *err) {
    if (pk_store_check_writable(store->path, err)) {
        if (start_reading(store, false, err))
            return true;
        if (err->code != PK_E_FULL)
            return false;
        disconnect(store);
    }
    bool is_whole;
    return pk_store_file_freeze(&store->file, &is_whole, err) && start_reading(store, is_whole, err);
}

static bool use_log(struct pk_store *store, struct pk_error *err) {
    /* Two processes that both switch can get SQLITE_BUSY without the busy handler being asked. */
    int status;
    for (int attempts = 0;
         (status = sqlite3_exec(store->db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL)) == SQLITE_BUSY;)
        wait_for_lock(NULL, attempts++);
    return status == SQLITE_OK || pk_fail_sql(store, err);
}

static void reserve_room_for_seal(struct pk_store *store) {
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_RESERVE_BYTES, &(int){PK_SEAL_BYTES});
    store->seal.is_rewriting = true;
}

/* The schema and the first run share one transaction, ahead of the switch to a write-ahead log. So the file's own
 * header identifies the store, and with nothing yet to protect or to read, each page is written once and not twice. */
static bool start_afresh(struct pk_store *store, struct pk_error *err) {
    char layout[96];
    snprintf(layout, sizeof layout, "PRAGMA page_size = %d", PK_PAGE_BYTES);
    disconnect(store);
    store->is_new = true;
    if (!pk_store_file_clear(&store->file, err) || !connect(store, false, err) || !pk_sql_script(store, layout, err))
        return false;
    reserve_room_for_seal(store);
    return pk_sql_script(store, "PRAGMA auto_vacuum = INCREMENTAL", err);
}

static bool open_to_write(struct pk_store *store, struct pk_error *err) {
    int64_t version = 0;
    if (store->file.version && (!connect(store, false, err) || !read_version(store, &version, err)))
        return false;
    if (!version)
        return start_afresh(store, err);
    pk_store_file_share(&store->file);
    if (store->mode != PK_STORE_SHRINK)
        return use_log(store, err);
    return pk_sql_script(store, "PRAGMA journal_mode = MEMORY; PRAGMA cache_spill = OFF", err) &&
           pk_schema_put_on_lens(store, version, err);
}

bool pk_store_open(const char *path, enum pk_store_mode mode, struct pk_store **out, struct pk_error *err) {
    struct pk_store *store;
    bool is_writer = mode != PK_STORE_READ;
    if ((is_writer && !pk_store_check_writable(path, err)) || !pk_array_new(store, 1, err))
        return false;
    store->users = 1;
    store->mode = mode;
    store->file.fd = -1;
    if ((!(store->path = strdup(path)) && !pk_fail_memory(err)) ||
        !pk_store_file_open(&store->file, path, is_writer, mode == PK_STORE_CREATE, err) ||
        !pk_schema_check(path, store->file.version, err) ||
        !(is_writer ? open_to_write(store, err) : open_to_read(store, err))) {
        pk_store_close(store);
        return false;
    }
    *out = store;
    return true;
}

void pk_store_close(struct pk_store *store) {
    if (!store || --store->users)
        return;
    disconnect(store);
    if (store->is_new)
        pk_store_file_discard(&store->file);
    pk_store_file_close(&store->file);
    free(store->path);
    free(store);
}

bool pk_store_begin(struct pk_store *store, struct pk_error *err) {
    int64_t version;
    return pk_sql_script(store, "BEGIN IMMEDIATE", err) && read_version(store, &version, err) &&
           (store->mode == PK_STORE_SHRINK || pk_schema_migrate(store, version, err));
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

/* VACUUM writes every page again, in one transaction. It attaches a scratch database to do so. */
static void seal_anew(struct pk_store *store) {
    struct pk_error ignored;
    int64_t page_bytes;
    if (!pk_sql_int(store, "PRAGMA page_size", PK_NO_VALUES, &page_bytes, &ignored) || page_bytes != PK_PAGE_BYTES)
        return;
    reserve_room_for_seal(store);
    sqlite3_limit(store->db, SQLITE_LIMIT_ATTACHED, 1);
    store->seal.is_sealed = pk_sql_script(store, "VACUUM", &ignored);
    sqlite3_limit(store->db, SQLITE_LIMIT_ATTACHED, 0);
    store->seal.is_rewriting = false;
}

/* The runs are safe by now. What fails here, or is interrupted, is left to the next writer. */
static void tidy(struct pk_store *store) {
    if (store->is_new) {
        store->seal.is_sealed = true;
        store->seal.is_rewriting = store->is_new = false;
    }
    give_back_space(store);
    if (!store->seal.has_log)
        sqlite3_exec(store->db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
    else if (!store->seal.is_sealed)
        seal_anew(store);
    pk_store_file_share(&store->file);
}

bool pk_store_commit(struct pk_store *store, struct pk_error *err) {
    /* Without a journal on disk, a signal would leave half a commit. */
    sigset_t held, usual;
    if (store->mode == PK_STORE_SHRINK)
        sigfillset(&held);
    else
        sigemptyset(&held);
    pthread_sigmask(SIG_BLOCK, &held, &usual);
    bool ok = pk_sql_script(store, "COMMIT", err);
    if (ok)
        tidy(store);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return ok;
}

bool pk_store_find(struct pk_store *store, const char *name, int64_t *id, struct pk_error *err) {
    if (name)
        return pk_sql_int(store, "SELECT id FROM pk_runs WHERE name = ?", PK_VALUES(PK_STRING(name)), id, err);
    return pk_sql_int(store, "SELECT id FROM pk_runs ORDER BY written DESC LIMIT 1", PK_NO_VALUES, id, err);
}
