/* A mistyped transform gives a report that looks right, so it gets a note. */
#ifndef PK_REPORT_QUERY_UNMATCHED_H
#define PK_REPORT_QUERY_UNMATCHED_H

#include "report/notes.h"
#include "report/query/query.h"

/* Notes each --root, --prune, --show and --rename that matches no function. Call it after the transforms are made, so
 * that the run has the names that they give. */
PK_MUST_USE bool pk_note_unmatched(const struct pk_run *run, const struct pk_query *query, struct pk_notes *notes,
                                   struct pk_error *err);

#endif
