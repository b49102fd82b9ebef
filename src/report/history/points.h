/* One total for each of many stored runs. A run's stacks are read only if the query needs them. */
#ifndef PK_REPORT_HISTORY_POINTS_H
#define PK_REPORT_HISTORY_POINTS_H

#include "db/listing.h"
#include "report/query/select.h"
#include "report/stats/interval.h"

struct pk_point {
    const struct pk_listed_run *run;
    pk_weight total;
    enum pk_accuracy accuracy;
    uint32_t repeats;
    double repeat_variance; /* of `total`, as its repeats show it */
    struct pk_noise noise;  /* of its sampling */
    double least_variance;  /* what `total` has for certain, for either reason */
    double unseen;          /* if it is sampled and has no sample: the most that sampling may have missed */

    /* A trend sets the rest. */
    const char *label;
    struct pk_interval band;
    double level; /* of its stretch, at this point */
    bool is_outlier;
};

/* Set the first three fields and zero the rest. */
struct pk_points {
    struct pk_store *store;
    const struct pk_listing *listing;
    struct pk_query query; /* reading sets its `by` and `group` */

    const char *measure, *unit;
    PK_VEC(struct pk_point) items; /* of the listed runs that have the measure, in their order */
    bool is_all_filtered_out;
    bool is_estimated;     /* a total rests on estimated stacks */
    struct pk_notes notes; /* of each kind that the runs have, the latest */
    struct pk_arena arena;
};

/* The listing has a run, and the last one decides the measure if the query names none. Fails if no run has it. On
 * failure too, release `points`. */
PK_MUST_USE bool pk_points_read(struct pk_points *points, struct pk_error *err);
void pk_points_fini(struct pk_points *points);

/* Whether the same work has the same figure every time, however busy the machine is. */
static inline bool pk_points_are_steady(const struct pk_points *points) {
    return pk_measure_type(points->measure)->is_steady || strcmp(points->unit, PK_UNIT_BYTES) == 0;
}

#endif
