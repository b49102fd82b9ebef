/* The functions that only pass an allocation on, so that their callers are the ones to blame. */
#ifndef PK_REPORT_QUERY_WRAPPERS_H
#define PK_REPORT_QUERY_WRAPPERS_H

#include "report/query/query.h"
#include "report/query/selection.h"

/* Sets `hidden[frame]` for the wrappers that the query hides. `notes` may be NULL. */
PK_MUST_USE bool pk_wrappers_hide(struct pk_run *run, const struct pk_query *query, bool *hidden,
                                  struct pk_notes *notes, struct pk_error *err);
/* Adds a note that suggests --hide-wrappers, if the program's own have most of the selection. */
PK_MUST_USE bool pk_wrappers_suggest(struct pk_run *run, const struct pk_query *query, struct pk_selection *selection,
                                     struct pk_error *err);

#endif
