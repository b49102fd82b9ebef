/* The first steps of every report: the measure, its items, the filters and the transforms. */
#ifndef PK_REPORT_QUERY_SELECT_H
#define PK_REPORT_QUERY_SELECT_H

#include "report/query/measure.h"
#include "report/query/selection.h"

/* The note that a selection rests on few samples. */
extern const struct pk_note_kind pk_note_few_samples;

/* `run` changes by reading weights from its store, and by gaining the frames and stacks that transforms make. On
 * failure too, release `out` with pk_selection_fini. */
PK_MUST_USE bool pk_select(struct pk_run *run, const struct pk_query *query, struct pk_selection *out,
                           struct pk_error *err);

#endif
