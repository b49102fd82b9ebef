/* A run as other tools take it: filtered stacks without their hidden frames, merged, with a weight for each measure. */
#ifndef PK_REPORT_STACKS_EXPORT_H
#define PK_REPORT_STACKS_EXPORT_H

#include "base/containers/map.h"
#include "report/query/group.h"
#include "report/query/select.h"

struct pk_export_row {
    uint32_t node;   /* of `stacks` */
    uint32_t labels; /* a set of labels, or a name */
};

struct pk_export_measure {
    const char *name, *unit;
    enum pk_accuracy accuracy;
    pk_weight total;
    struct pk_noise noise;
    uint32_t divisor;
    PK_VEC(pk_weight) weights; /* by row; means in a run of repeats, which add up to `total` */
};

struct pk_export {
    const struct pk_run *run;
    struct pk_tree stacks;
    PK_VEC(struct pk_export_row) rows;
    PK_VEC(struct pk_export_measure) measures;
    size_t chosen; /* the measure that the query asks for */
    struct pk_notes notes;
    int64_t from_ns, duration_ns; /* of the time window, or the whole run; set by pk_export_whole */

    struct pk_strtab names;
    PK_VEC(pk_string_id) files; /* by name: the run's string for a function's source file, or 0 */

    uint32_t *nodes; /* by stack of the run */
    struct pk_map row_ids;
};

/* Every stored measure and the chosen one. The keys of `stacks` are frames, and `labels` are the run's sets.
 * On failure too, release `out`, which must start zeroed. */
PK_MUST_USE bool pk_export_whole(struct pk_run *run, const struct pk_query *query, struct pk_export *out,
                                 struct pk_error *err);
/* The chosen measure alone, which must not be negative. The keys of `stacks` and `labels` are ids in `names`, as the
 * query's group says; `labels` is 0 without a group of labels. Rows are sorted by it, and no stack is empty. */
PK_MUST_USE bool pk_export_named(struct pk_run *run, const struct pk_query *query, struct pk_export *out,
                                 struct pk_error *err);
void pk_export_fini(struct pk_export *exported);

/* Replaces `path` with the keys of a node, leaf first. It has room for the deepest stack. */
size_t pk_export_path(const struct pk_export *exported, uint32_t node, uint32_t path[PK_MAX_DEPTH]);

#endif
