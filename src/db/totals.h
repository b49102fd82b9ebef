/* The table of what each profile adds to a measure. Private to db/. */
#ifndef PK_DB_TOTALS_H
#define PK_DB_TOTALS_H

#include "db/sql.h"

struct pk_total {
    pk_weight weight, magnitude;
    struct pk_noise noise;
};

/* Sets `*out` (one for each of the run's `profiles`; free it, on failure too). */
PK_MUST_USE bool pk_totals_read(struct pk_store *store, int64_t run, uint32_t measure, size_t profiles,
                                struct pk_total **out, struct pk_error *err);

#endif
