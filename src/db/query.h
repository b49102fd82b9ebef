/* Questions to a store as a whole: the list of its runs, and a user's SQL. */
#ifndef PK_DB_QUERY_H
#define PK_DB_QUERY_H

#include "base/value.h"
#include "db/store.h"

struct pk_listed_measure {
    const char *name, *unit;
    pk_weight total;
};

struct pk_listed_run {
    const char *name, *kind, *format, *imported, *default_measure;
    int64_t profiles;
    size_t first_measure, measure_count;
};

struct pk_listing {
    PK_VEC(struct pk_listed_run) runs; /* oldest first */
    PK_VEC(struct pk_listed_measure) measures;
    struct pk_arena arena;
};

/* `out` starts zeroed. On failure too, release it. */
PK_MUST_USE bool pk_store_list(struct pk_store *store, struct pk_listing *out, struct pk_error *err);
void pk_listing_fini(struct pk_listing *listing);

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
