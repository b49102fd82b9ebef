/* One measure over time, stacked by the largest members of a group. */
#ifndef PK_REPORT_TIME_TIMELINE_H
#define PK_REPORT_TIME_TIMELINE_H

#include "report/query/select.h"
#include "report/time/window.h"

enum pk_timeline_kind {
    /* live, live-objects. A point is a slice of time, and shows the moment in it when the total was highest, so no
     * spike is lost. Draw it as a step from `start` to `end`. */
    PK_TIMELINE_LEVEL,
    /* bytes, allocs, cpu and the like. A point is the sum over its slice: divide by `end - start` for a rate. */
    PK_TIMELINE_RATE,
    /* A series of dumps, or snapshots. A point is one moment, `start == end`. Join the points with lines. */
    PK_TIMELINE_DUMPS,
};

#define PK_OTHER_NAME "other"

struct pk_timeline_point {
    int64_t start, end;
    pk_weight total;  /* the sum of the bands */
    pk_weight lowest; /* PK_TIMELINE_LEVEL: the lowest total in the slice; otherwise `total` */
};

struct pk_band {
    const char *name;
    bool is_other;
    pk_weight *values; /* by point */
    pk_weight weight;  /* what ranks it: its highest value, or for a rate its sum */
};

struct pk_reading {
    int64_t time, value;
};

struct pk_counter {
    const char *name, *unit; /* the run's */
    bool is_rss;
    /* In order. Of the readings in one slice, only the lowest, the highest and the last are kept. */
    PK_VEC(struct pk_reading) readings;
};

struct pk_mark {
    int64_t time;
    const char *name; /* the run's */
    uint64_t count;   /* marks of one name in one slice are merged into the first */
};

struct pk_timeline {
    /* Names the run, measure, unit, group and accuracy, and holds the notes. Its total is that of `top` for the same
     * window, and with --at=peak if the measure is live. */
    struct pk_selection selection;
    enum pk_timeline_kind kind;
    const char *time_unit; /* PK_UNIT_NS; or PK_UNIT_BYTES, "instructions" (both from massif) or PK_TIME_DUMPS */
    int64_t start, end;    /* of the axis */
    PK_VEC(struct pk_timeline_point) points; /* at least one, in order, without gaps */
    PK_VEC(struct pk_band) bands;            /* the largest first, then "other" if anything is left */
    struct {
        size_t point; /* the first with the highest total (for a rate: the highest rate) */
        int64_t time; /* the very moment, where that is known; otherwise the point's start */
        pk_weight total;
    } peak;
    PK_VEC(struct pk_counter) counters; /* RSS first */
    PK_VEC(struct pk_mark) marks;       /* in order */
    struct pk_strtab names;             /* holds the bands' names */
};

#endif
