/* Questions of time put to the measures of model/events/levels.h. */
#ifndef PK_REPORT_TIME_LEVEL_QUERY_H
#define PK_REPORT_TIME_LEVEL_QUERY_H

#include "report/query/selection.h"
#include "report/time/window.h"

/* Appends one profile's items: the growth since --from, or else the state at --at, or else at the measure's own moment
 * up to --to. With --at=peak, the window's highest state. */
PK_MUST_USE bool pk_level_items(const struct pk_run *run, uint32_t profile, uint32_t measure,
                                const struct pk_window *window, struct pk_selection *out, struct pk_error *err);

#endif
