/* What a loaded run knows of its place in the store. Private to db/. */
#ifndef PK_DB_ORIGIN_H
#define PK_DB_ORIGIN_H

#include "db/sql.h"
#include "model/run.h"

/* How many items of a run's lists the store has. All zero for a run that is to be written whole. */
struct pk_extent {
    size_t strings, frames, nodes, label_sets, samples, profiles, properties;
    size_t samples_left_out; /* the whole blocks that come before the run's first sample in memory */
};

struct pk_origin {
    struct pk_store *store;
    int64_t id;
    struct pk_extent stored; /* after pk_store_resume. With totals, the weights are only those added since. */
    bool has_totals;
    double totals[PK_MAX_MEASURES]; /* as the table of measures has them */
};

/* NULL for a run that was not loaded. */
static inline struct pk_origin *pk_origin_of(const struct pk_run *run) {
    return run->backing.context;
}

#endif
