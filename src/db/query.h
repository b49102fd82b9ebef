/* A user's SQL. */
#ifndef PK_DB_QUERY_H
#define PK_DB_QUERY_H

#include "base/value.h"
#include "db/store.h"

/* Gets a result as it is computed. The names last until the query ends, and the values until `row` returns. */
struct pk_result_sink {
    bool (*begin)(void *context, const char *const *names, size_t count, struct pk_error *err);
    bool (*row)(void *context, const struct pk_value *values, struct pk_error *err);
    void *context;
};

/* Runs one statement, which must change nothing. */
PK_MUST_USE bool pk_store_query(struct pk_store *store, const char *sql, const struct pk_result_sink *sink,
                                struct pk_error *err);

#endif
