/* Self and cumulative weight for each row of a selection's group. */
#ifndef PK_REPORT_ROLLUP_H
#define PK_REPORT_ROLLUP_H

#include "report/group.h"

struct pk_row {
    const char *name;
    pk_weight self, cum; /* means, in a run of repeats */
    struct pk_noise self_noise, cum_noise;
    bool used; /* whether any item counts in it */
};

struct pk_rollup {
    struct pk_strtab names;
    PK_VEC(struct pk_row) rows; /* by id in `names`. Skip those that are not `used`. */
    uint32_t *item_rows;        /* by item: the row that has its self weight */
    bool has_frames;            /* otherwise the rows are labels, and `cum` is `self` */
};

/* `rename` may be NULL. On failure too, release `out` with pk_rollup_fini. */
PK_MUST_USE bool pk_rollup_build(const struct pk_selection *selection, pk_rename_fn *rename, struct pk_rollup *out,
                                 struct pk_error *err);
void pk_rollup_fini(struct pk_rollup *rollup);

/* Finds the FUNCTION of a command line among `names`: a whole name, or a part that only one name has. `eligible`, by
 * id, may be NULL for all. The error lists the candidates. */
PK_MUST_USE bool pk_find_name(const struct pk_strtab *names, const bool *eligible, const char *typed, uint32_t *id,
                              struct pk_error *err);

#endif
