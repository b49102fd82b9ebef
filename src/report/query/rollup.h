/* Self and cumulative weight for each row of a selection's group. */
#ifndef PK_REPORT_QUERY_ROLLUP_H
#define PK_REPORT_QUERY_ROLLUP_H

#include "report/stacks/paths.h"

struct pk_row {
    const char *name;
    pk_weight self, cum; /* means, in a run of repeats */
    struct pk_noise self_noise, cum_noise;
    bool used;           /* whether any item counts in it */
    uint32_t path, rank; /* of a whole stack: its node of `paths`, and its place by name; otherwise 0 */
};

struct pk_rollup {
    struct pk_strtab names;
    PK_VEC(struct pk_row) rows; /* by id in `names`. Skip those that are not `used`. */
    uint32_t *item_rows;        /* by item: the row that has its self weight */
    bool has_frames;            /* otherwise the rows are labels, and `cum` is `self` */
    struct pk_paths paths;
};

/* `rename` may be NULL. On failure too, release `out` with pk_rollup_fini. */
PK_MUST_USE bool pk_rollup_build(const struct pk_selection *selection, pk_rename_fn *rename, struct pk_rollup *out,
                                 struct pk_error *err);
/* The same for a report that shows few rows: those of whole stacks have no name until pk_rollup_name gives them one, so
 * an id in `names` is not that of a row. */
PK_MUST_USE bool pk_rollup_weigh(const struct pk_selection *selection, struct pk_rollup *out, struct pk_error *err);
PK_MUST_USE bool pk_rollup_name(struct pk_rollup *rollup, struct pk_row *row, struct pk_error *err);
void pk_rollup_fini(struct pk_rollup *rollup);

/* For qsort: the heaviest first, then by name. */
int pk_row_order_by_self(const void *left, const void *right);
int pk_row_order_by_cum(const void *left, const void *right);

#endif
