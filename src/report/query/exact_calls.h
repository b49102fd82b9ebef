/* For runs whose files hold calls and no stacks: where their own figures take the place of the estimated ones. */
#ifndef PK_REPORT_QUERY_EXACT_CALLS_H
#define PK_REPORT_QUERY_EXACT_CALLS_H

#include "report/query/query.h"
#include "report/query/selection.h"

/* Fills `selection->calls` if the files' figures answer the query, and marks and notes what is estimated. */
PK_MUST_USE bool pk_exact_calls_select(const struct pk_query *query, struct pk_selection *selection,
                                       struct pk_error *err);
/* Whether the notes of a selection say that its stacks are estimated. */
bool pk_notes_say_estimated(const struct pk_notes *notes);

#endif
