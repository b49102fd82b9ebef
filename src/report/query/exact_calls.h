/* For runs whose files hold calls and no stacks: where their own figures take the place of the estimated ones. */
#ifndef PK_REPORT_QUERY_EXACT_CALLS_H
#define PK_REPORT_QUERY_EXACT_CALLS_H

#include "report/query/query.h"
#include "report/query/rollup.h"

/* Fills `selection->calls` if the files' figures answer the query, and notes what is estimated. */
PK_MUST_USE bool pk_exact_calls_select(const struct pk_query *query, struct pk_selection *selection,
                                       struct pk_error *err);
/* Whether the notes of a selection say that its stacks are estimated. */
bool pk_notes_say_estimated(const struct pk_notes *notes);

/* Gives the rows the files' cumulative weights, undivided, if the selection has them. `frame_keys` leads to the rows.
 */
void pk_exact_calls_set_cums(const struct pk_selection *selection, const uint32_t *frame_keys, struct pk_row *rows);

#endif
