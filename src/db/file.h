/* The store as a file: what has to be known and locked before SQLite gets to see it. Private to db/. */
#ifndef PK_DB_FILE_H
#define PK_DB_FILE_H

#include "base/error.h"

#include <limits.h>
#include <stdint.h>

#define PK_APPLICATION_ID 0x70726f66 /* "prof" */

struct pk_store_file {
    int fd;                   /* closing it drops SQLite's locks too, so it outlives the connection */
    char real_path[PATH_MAX]; /* SQLite follows links, and keeps its other files beside this */
    uint32_t version;         /* in the header, which may lag behind the log; 0 if the file is blank */
};

/* Refuses a file that is not a store. A blank or missing one is PK_E_NOT_FOUND, unless `create`. On failure too, close
 * `file`. A writer waits for a store that is being made, and keeps others waiting until pk_store_file_share. */
PK_MUST_USE bool pk_store_file_open(struct pk_store_file *file, const char *path, bool is_writer, bool create,
                                    struct pk_error *err);
void pk_store_file_share(struct pk_store_file *file);
/* Empties a file in which a store was never finished. */
PK_MUST_USE bool pk_store_file_clear(struct pk_store_file *file, struct pk_error *err);
/* Removes a store that was being made. */
void pk_store_file_discard(struct pk_store_file *file);
void pk_store_file_close(struct pk_store_file *file);

/* Fails if a store could not be created or changed at `path`. */
PK_MUST_USE bool pk_store_file_check_writable(const char *path, struct pk_error *err);

/* For a reader that cannot make the log's files: keeps writers from changing the main file until it is closed. They go
 * on in their log. Sets `*is_whole` if there is nothing in the log yet. */
PK_MUST_USE bool pk_store_file_freeze(struct pk_store_file *file, bool *is_whole, struct pk_error *err);
bool pk_store_file_is_frozen(const struct pk_store_file *file);

#endif
