/* Cuts a noisy series into stretches that are level or slope, and sets its outliers aside. docs/trend.md explains the
 * method. */
#ifndef PK_REPORT_HISTORY_SEGMENTS_H
#define PK_REPORT_HISTORY_SEGMENTS_H

#include "base/containers/vec.h"

/* A level must hold for so many points to count. At an end of the series, chance has only one place to feign it. */
enum { PK_LASTING_POINTS = 4, PK_LASTING_POINTS_AT_END = 3 };

/* A straight line through the points from `first` up to `end`, without their outliers. */
struct pk_segment {
    size_t first, end;
    bool slopes;
    double count, centre, mean; /* of the points: their number, their mean index and their mean value */
    double slope, reach;        /* `reach` is the sum of the squared distances from `centre` */
};

/* Set the first three fields and zero the rest. */
struct pk_fit {
    const double *values;
    size_t count;
    double least_variance;

    PK_VEC(struct pk_segment) segments;
    bool *is_outlier;
    double variance, freedom; /* of one point about its segment */
    double inflation;         /* how much more a mean varies because neighbours are alike; at least 1 */
    double critical;          /* the standard errors that a change must exceed, having been sought everywhere */
};

/* `count` is at least 1. On failure too, release `fit`. */
PK_MUST_USE bool pk_fit_build(struct pk_fit *fit, struct pk_error *err);
/* Makes the segment with this index start at `first`, which lies inside it or the one before. */
void pk_fit_move(struct pk_fit *fit, size_t index, size_t first);
void pk_fit_fini(struct pk_fit *fit);

static inline double pk_segment_at(const struct pk_segment *segment, size_t index) {
    return segment->mean + segment->slope * ((double)index - segment->centre);
}

/* The variance of that, as a share of one point's. */
static inline double pk_segment_doubt(const struct pk_segment *segment, size_t index) {
    double distance = (double)index - segment->centre;
    return 1 / segment->count + (segment->slopes ? distance * distance / segment->reach : 0);
}

/* Where one segment gives way to the next. Each is the index of the first point after the change. */
struct pk_place {
    size_t likeliest, earliest, latest;
    double clarity; /* the step, in standard deviations of one point */
};

struct pk_place pk_place_between(const double *values, const struct pk_segment sides[2], double variance);
/* The same for `count` values that step from one level to another near `guess`. `scratch` has room for them. */
struct pk_place pk_place_near(const double *values, size_t count, size_t guess, double *scratch);

/* Sorts the values, of which there is at least one. */
double pk_median(double *values, size_t count);

#endif
