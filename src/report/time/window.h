/* A run's axis of time, and the part of it that --from, --to and --at name. */
#ifndef PK_REPORT_TIME_WINDOW_H
#define PK_REPORT_TIME_WINDOW_H

#include "model/events/chunks.h"
#include "report/query/query.h"

#define PK_TIME_DUMPS "dump" /* the time unit of a series without dates: its dumps count from 1 */
#define PK_END_OF_TIME (PK_LATEST_TIME + 1)

struct pk_time_axis {
    const char *unit; /* static; NULL if the run has no time */
    int64_t end;      /* after the last event or dump */
    bool is_series;   /* its moments are the run's profiles */
    bool has_heap;
    uint64_t tick_measures; /* bit N: some profile's ticks feed measure N */
    int64_t resolution;     /* of the coarsest clock */
};

struct pk_time_axis pk_time_axis_of(const struct pk_run *run);
/* The time of one profile of a series. */
int64_t pk_dump_time(const struct pk_time_axis *axis, const struct pk_run *run, uint32_t profile);
/* "1.33 s", "4.16 MiB of heap traffic", "dump 3" or "1,024 instructions". */
struct pk_amount pk_format_time(int64_t time, const char *unit);

struct pk_window {
    struct pk_time_axis axis;
    int64_t from, to; /* 0 and PK_END_OF_TIME if they were not given; --at=TIME sets `to` */
    bool has_from, has_to, has_at, at_peak;
};

/* Fails if the run has no time. */
PK_MUST_USE bool pk_window_parse(const struct pk_run *run, const struct pk_query *query, struct pk_window *out,
                                 struct pk_error *err);

/* Whether each profile that has a stored measure knows when it came about. */
bool pk_measure_has_time(const struct pk_run *run, uint32_t measure);
/* Says that the run, or its `measure` if that is not NULL, has no time, and how to get some. */
void pk_blame_timeless(const struct pk_run *run, const char *measure, struct pk_error *err);
#define pk_fail_timeless(run, measure, err) (pk_blame_timeless(run, measure, err), pk_false())

static inline bool pk_profile_has(const struct pk_run *run, uint32_t profile, uint32_t measure) {
    return run->profiles.items[profile].measures >> measure & 1;
}

#endif
