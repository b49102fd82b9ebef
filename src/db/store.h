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
};

/* PK_E_NOT_FOUND if there is no store. A file that is not a store, or is a newer one, is refused untouched. */
PK_MUST_USE bool pk_store_open(const char *path, enum pk_store_mode mode, struct pk_store **out, struct pk_error *err);
/* Fails if a store could not be created or changed at `path`. */
PK_MUST_USE bool pk_store_check_writable(const char *path, struct pk_error *err);
/* Rolls back what was not committed. Runs that were loaded from the store keep it open until they are freed. */
void pk_store_close(struct pk_store *store);

/* Waits for any other writer. */
PK_MUST_USE bool pk_store_begin(struct pk_store *store, struct pk_error *err);
PK_MUST_USE bool pk_store_commit(struct pk_store *store, struct pk_error *err);

/* Sets `*id` to that of the run with this name, or of the newest if `name` is NULL; to 0 if there is none. */
PK_MUST_USE bool pk_store_find(struct pk_store *store, const char *name, int64_t *id, struct pk_error *err);
/* Weights and chunks stay in the store until they are read. */
PK_MUST_USE bool pk_store_load(struct pk_store *store, int64_t id, struct pk_run **out, struct pk_error *err);
/* Makes `run` the newest, under its name. `id` is 0, or the id that it was loaded from and has been added to since. */
PK_MUST_USE bool pk_store_save(struct pk_store *store, int64_t id, struct pk_run *run, struct pk_error *err);
PK_MUST_USE bool pk_store_remove(struct pk_store *store, int64_t id, struct pk_error *err);

#endif
