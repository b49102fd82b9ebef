/* A checksum in every page of the store, written and checked by a layer between SQLite and its files. It lies in the
 * bytes that SQLite lets a database reserve at the end of each page, which other readers ignore. Private to db/.
 *
 * A store is sealed if its first page says so. One of version 1 is not, nor is one whose schema another program has
 * changed, as VACUUM and CREATE VIEW do. Its pages pass unchecked until they have all been written again. */
#ifndef PK_DB_SEAL_H
#define PK_DB_SEAL_H

#include "base/error.h"

#include <sqlite3.h>
#include <stdint.h>

enum { PK_PAGE_BYTES = 8192, PK_SEAL_BYTES = 16 };

/* For one connection. It must not move while it is in use. */
struct pk_seal {
    sqlite3_vfs vfs; /* open the connection with its zName */
    sqlite3_vfs *plain;
    char name[32];
    bool is_sealed;    /* as of the last time that the first page was read or written */
    bool is_rewriting; /* set it while every page is being written: they all get a checksum, and none is checked */
    bool has_log;
    uint32_t bad_page; /* the one whose checksum was wrong, or 0 */
    int cause;         /* the errno of the last call that failed, which SQLite forgets when it rolls back */
};

PK_MUST_USE bool pk_seal_init(struct pk_seal *seal, struct pk_error *err);
/* After the connection is closed. Accepts a zeroed one. */
void pk_seal_fini(struct pk_seal *seal);

#endif
