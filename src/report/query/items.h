/* Where a selection's items come from: a run's summed samples, for the measure and the time that were asked for. */
#ifndef PK_REPORT_QUERY_ITEMS_H
#define PK_REPORT_QUERY_ITEMS_H

#include "report/query/select.h"

/* Fills `measure`, `unit`, `accuracy`, `items`, `divisor` and `stored_measures`, and adds notes. Of the query it heeds
 * the times only. A measure that the run lacks is an error that lists those it has. */
PK_MUST_USE bool pk_source_items(struct pk_run *run, const char *measure, const struct pk_query *query,
                                 struct pk_selection *out, struct pk_error *err);

/* The measures that the run can answer, stored or derived, then NULL. */
const char *pk_source_measure_at(const struct pk_run *run, size_t index);
bool pk_source_has(const struct pk_run *run, const char *measure);
const char *pk_source_default_measure(const struct pk_run *run);

#endif
