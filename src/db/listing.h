/* The list of a store's runs, which reads none of their stacks. */
#ifndef PK_DB_LISTING_H
#define PK_DB_LISTING_H

#include "db/store.h"

struct pk_listed_measure {
    const char *name, *unit;
    pk_weight total;
};

struct pk_listed_tag {
    const char *key, *value;
};

struct pk_listed_run {
    int64_t id;
    const char *name, *kind, *format, *imported, *default_measure;
    int64_t profiles;
    size_t first_measure, measure_count;
    size_t first_tag, tag_count; /* in the order of their keys */
};

struct pk_listing {
    PK_VEC(struct pk_listed_run) runs; /* in the order stored */
    PK_VEC(struct pk_listed_measure) measures;
    PK_VEC(struct pk_listed_tag) tags;
    struct pk_arena arena;
};

/* `out` starts zeroed. On failure too, release it. */
PK_MUST_USE bool pk_store_list(struct pk_store *store, struct pk_listing *out, struct pk_error *err);
/* The same for one run, without its tags. */
PK_MUST_USE bool pk_store_list_one(struct pk_store *store, int64_t id, struct pk_listing *out, struct pk_error *err);
void pk_listing_fini(struct pk_listing *listing);

/* NULL if the run has no such tag. */
const char *pk_listed_tag_value(const struct pk_listing *listing, const struct pk_listed_run *run, struct pk_text key);

#endif
