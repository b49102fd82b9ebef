/* Rows on their way into the store. SQLite seeks from a table's root for each statement, but not for each of a
 * statement's rows, so they are sent in groups. Private to db/. */
#ifndef PK_DB_INSERTS_H
#define PK_DB_INSERTS_H

#include "db/sql.h"

/* The statements for one row, for a group, and for one row that may be there already. Keep it in a static variable. */
struct pk_insert {
    const char *one, *group, *replace;
};

#define PK_FOUR_TIMES(row) row "," row "," row "," row
#define PK_GROUP_OF(row) PK_FOUR_TIMES(PK_FOUR_TIMES(row))
enum { PK_GROUP_ROWS = sizeof PK_GROUP_OF("") }; /* the commas, and the NUL */

/* OR FAIL spares SQLite a journal to undo one statement: on failure, the whole transaction is given up. */
#define PK_INSERT(table, row)                                                                                          \
    {                                                                                                                  \
        "INSERT INTO " table " VALUES " row, "INSERT OR FAIL INTO " table " VALUES " PK_GROUP_OF(row),                 \
            "REPLACE INTO " table " VALUES " row                                                                       \
    }

/* A zeroed one has no store, and only collects. That needs no lock, so another thread may do it. */
struct pk_inserts {
    struct pk_store *store;
    PK_VEC(struct pk_row_group) groups;
    PK_VEC(struct pk_value) values; /* text has its offset in `bytes` as `whole` */
    struct pk_out bytes;
};

/* Copies the row. */
PK_MUST_USE bool pk_inserts_add(struct pk_inserts *inserts, const struct pk_insert *insert, struct pk_values row,
                                struct pk_error *err);
/* Sends all that waits. */
PK_MUST_USE bool pk_inserts_send(struct pk_inserts *inserts, struct pk_store *store, struct pk_error *err);
void pk_inserts_fini(struct pk_inserts *inserts);

#endif
