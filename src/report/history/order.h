/* The order of a history's runs, and the tag that tells them apart. */
#ifndef PK_REPORT_HISTORY_ORDER_H
#define PK_REPORT_HISTORY_ORDER_H

#include "report/history/result.h"

/* Sorts the runs by a tag, and drops those that lack it, with a note. Fails if all do. */
PK_MUST_USE bool pk_history_sort(struct pk_listing *listing, const char *key, struct pk_notes *notes,
                                 struct pk_error *err);
/* Sets `label_key` and each point's label. */
PK_MUST_USE bool pk_history_label(struct pk_trend *trend, struct pk_error *err);

#endif
