/* Where a selection's items come from: a run's summed samples, or its events, for the time that was asked for. */
#ifndef PK_REPORT_QUERY_ITEMS_H
#define PK_REPORT_QUERY_ITEMS_H

#include "report/query/measure.h"
#include "report/query/selection.h"

/* The notes that say which dumps of a series a figure is of. */
extern const struct pk_note_kind pk_note_which_dump, pk_note_between_dumps;

/* Fills `measure`, `type`, `unit`, `accuracy`, `items`, `divisor` and `stored_measures`, and adds notes. `group` must
 * be set. Of the query it heeds the times only. */
PK_MUST_USE bool pk_items_collect(struct pk_run *run, const char *measure, const struct pk_query *query,
                                  struct pk_selection *out, struct pk_error *err);

#endif
