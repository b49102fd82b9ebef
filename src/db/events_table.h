/* The virtual table `events`, which shows the compressed chunks to SQL. docs/memory.md lists its columns. */
#ifndef PK_DB_EVENTS_TABLE_H
#define PK_DB_EVENTS_TABLE_H

#include "db/store.h"

/* Makes the table known to this connection. It changes nothing in the file. */
PK_MUST_USE bool pk_events_table_register(struct pk_store *store, struct pk_error *err);

#endif
