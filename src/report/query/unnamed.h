/* A launcher script brings a dozen stripped programs into a recording, whose frames nobody sees. */
#ifndef PK_REPORT_QUERY_UNNAMED_H
#define PK_REPORT_QUERY_UNNAMED_H

#include "report/query/selection.h"

/* Sets the notes about code without names aside, if the stacks with such code have under 1% of the selection. */
PK_MUST_USE bool pk_unnamed_weigh_notes(struct pk_selection *selection, struct pk_error *err);

#endif
