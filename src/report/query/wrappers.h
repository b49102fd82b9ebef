/* The functions that only pass an allocation on, so that their callers are the ones to blame. */
#ifndef PK_REPORT_QUERY_WRAPPERS_H
#define PK_REPORT_QUERY_WRAPPERS_H

#include "report/notes.h"
#include "report/query/query.h"

/* Whether it is one of the standard libraries' wrappers. */
bool pk_is_allocation_wrapper(const char *function);

/* Sets `hidden[frame]` for the wrappers that the query hides. `notes` may be NULL. */
PK_MUST_USE bool pk_wrappers_hide(struct pk_run *run, const struct pk_query *query, bool *hidden,
                                  struct pk_notes *notes, struct pk_error *err);

#endif
