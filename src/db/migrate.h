/* The versions of the store's schema. Each has a script in migrations/. Private to db/. */
#ifndef PK_DB_MIGRATE_H
#define PK_DB_MIGRATE_H

#include "db/sql.h"

/* Fails for a version from a newer profkit. */
PK_MUST_USE bool pk_schema_check(const char *path, int64_t version, struct pk_error *err);
/* 0 for a database that has no schema yet. */
PK_MUST_USE bool pk_schema_version(struct pk_store *store, int64_t *version, struct pk_error *err);
/* Brings a store up to date, within the caller's transaction. */
PK_MUST_USE bool pk_schema_migrate(struct pk_store *store, int64_t version, struct pk_error *err);
/* Makes a store look up to date to this connection, and leaves the file as it is. */
PK_MUST_USE bool pk_schema_put_on_lens(struct pk_store *store, int64_t version, struct pk_error *err);

#endif
