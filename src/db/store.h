/* The SQLite file that holds runs. Errors name the file. Waiting for another process never times out. Not thread-safe.
 */
#ifndef PK_DB_STORE_H
#define PK_DB_STORE_H

#include "model/run.h"

struct pk_store;

enum pk_store_mode {
    PK_STORE_READ,   /* sees the store as it was when it was opened */
    PK_STORE_CHANGE, /* needs pk_store_begin */
    PK_STORE_CREATE, /* the same, and makes the store if there is none, as of the first commit */
    /* For removing runs after PK_E_FULL. It keeps its journal in memory, so a crash in the commit damages the store. */
    PK_STORE_SHRINK,
};

/* PK_E_NOT_FOUND if there is no store. A file that is not a store, or is a newer one, is refused untouched. */
PK_MUST_USE bool pk_store_open(const char *path, enum pk_store_mode mode, struct pk_store **out, struct pk_error *err);
/* Fails if a store could not be created or changed at `path`. */
PK_MUST_USE bool pk_store_check_writable(const char *path, struct pk_error *err);
/* Whether `path` is a regular file that starts as a store does. */
bool pk_is_store(const char *path);
/* Rolls back what was not committed. Runs that were loaded from the store keep it open until they are freed. */
void pk_store_close(struct pk_store *store);

/* Waits for any other writer. An older store is migrated as part of the transaction. */
PK_MUST_USE bool pk_store_begin(struct pk_store *store, struct pk_error *err);
PK_MUST_USE bool pk_store_commit(struct pk_store *store, struct pk_error *err);

/* Sets `*id` to that of the run with this name, or of the one written last if `name` is NULL; to 0 if there is none. */
PK_MUST_USE bool pk_store_find(struct pk_store *store, const char *name, int64_t *id, struct pk_error *err);

/* Weights and chunks stay in the store until they are read. */
PK_MUST_USE bool pk_store_load(struct pk_store *store, int64_t id, struct pk_run **out, struct pk_error *err);
/* The run without its stacks and labels: each profile is one sample with its totals, and reading a chunk fails with
 * PK_E_NOT_FOUND. A run that was stored without totals is loaded whole. */
PK_MUST_USE bool pk_store_load_outline(struct pk_store *store, int64_t id, struct pk_run **out, struct pk_error *err);
/* The run with as little as an importer needs to add profiles to it, for pk_store_append. No report can use it. */
PK_MUST_USE bool pk_store_resume(struct pk_store *store, int64_t id, struct pk_run **out, struct pk_error *err);

/* Stores `run` under its name: at the end, or in the place of the run `*id`, which it replaces. Sets `*id`. */
PK_MUST_USE bool pk_store_save(struct pk_store *store, struct pk_run *run, int64_t *id, struct pk_error *err);
/* Writes what has been added to a run since pk_store_resume. Call it once. */
PK_MUST_USE bool pk_store_append(struct pk_run *run, struct pk_error *err);
/* An empty value removes the tag. */
PK_MUST_USE bool pk_store_tag(struct pk_store *store, int64_t id, struct pk_text key, struct pk_text value,
                              struct pk_error *err);
PK_MUST_USE bool pk_store_remove(struct pk_store *store, int64_t id, struct pk_error *err);

#endif
