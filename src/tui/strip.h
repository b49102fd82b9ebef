/* The measure over time in one row, on which a window or the peak is chosen. */
#ifndef PK_TUI_STRIP_H
#define PK_TUI_STRIP_H

#include "report/time/timeline.h"
#include "tui/screen.h"

enum { PK_STRIP_ROWS = 2 };

/* A zeroed strip is absent. */
struct pk_strip {
    bool present;
    struct pk_timeline timeline;
    int64_t from, to; /* of the query's window */
};

/* The strip shows the whole run under the query's filters. It is absent if the run has no time for the measure. */
PK_MUST_USE bool pk_strip_build(struct pk_strip *strip, struct pk_run *run, const struct pk_query *query,
                                const char *measure, struct pk_error *err);
/* Leaves it zeroed. */
void pk_strip_fini(struct pk_strip *strip);
void pk_strip_draw(const struct pk_strip *strip, int row);

/* These set the query's times, to strings in `arena`. */
PK_MUST_USE bool pk_strip_take_peak(const struct pk_strip *strip, struct pk_query *query, struct pk_arena *arena,
                                    struct pk_error *err);
/* Reads keys until a window is chosen or, with `*chosen` false, given up. `first` may be a press on the strip. */
PK_MUST_USE bool pk_strip_choose(const struct pk_strip *strip, int row, struct pk_keystroke first,
                                 struct pk_query *query, struct pk_arena *arena, bool *chosen, struct pk_error *err);

#endif
