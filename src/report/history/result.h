/* The history of one measure: its points, its lasting changes and their causes. pk_trend_build makes one. */
#ifndef PK_REPORT_HISTORY_RESULT_H
#define PK_REPORT_HISTORY_RESULT_H

#include "report/diff/result.h"
#include "report/history/points.h"

enum { PK_CHANGE_ROWS = 20 };

struct pk_change_row {
    const char *name;
    double before, after; /* its self weight: the means of the pooled runs or, for a drift, at its ends */
    double delta;
};

/* Positions are indexes of points. */
struct pk_change {
    bool is_drift;
    size_t at;               /* the first point after a step, or the last of a drift */
    size_t earliest, latest; /* where else a step may be; the ends of a drift */
    pk_weight before, after;
    struct pk_interval interval;               /* of `after` less `before` */
    struct pk_change_row rows[PK_CHANGE_ROWS]; /* by the size of `delta` */
    size_t row_count;
    const char *under; /* if no row has half of it: the smallest function whose callees have most of it, or NULL */
    bool is_uniform;   /* all functions changed in proportion */
};

/* Set what pk_points asks for and the options, and zero the rest. */
struct pk_trend {
    struct pk_points points;
    const char *order, *assume, *fail_over; /* as typed, or NULL */

    const char *label_key; /* the tag that labels the points, or NULL for their names */
    bool is_exact;
    double spread;     /* the standard deviation from run to run, at the latest level; NaN if it is unknown */
    double detectable; /* the smallest step that would probably be found in the middle; NaN if none would */
    PK_VEC(struct pk_change) changes;
    size_t pending; /* so many last points are off their level, and are too few to be a change */

    enum pk_gate gate;
    pk_weight limit;
    struct pk_change last; /* with a gate: the last point against the stretch from `earliest` to `latest` */
    struct pk_strtab names;
};

static inline pk_weight pk_change_delta(const struct pk_change *change) {
    return change->after - change->before;
}

static inline enum pk_verdict pk_change_verdict(const struct pk_change *change) {
    return change->after > change->before ? PK_REGRESSED : PK_IMPROVED;
}

#endif
