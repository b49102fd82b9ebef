/* The filters on labels: --label, --thread, --process, --min-size and --max-size. */
#ifndef PK_REPORT_QUERY_LABEL_FILTER_H
#define PK_REPORT_QUERY_LABEL_FILTER_H

#include "report/query/query.h"

/* Sets `*kept` (by set of labels; free it, on failure too), or leaves it NULL if the query has no such filter. */
PK_MUST_USE bool pk_label_filter(const struct pk_run *run, const struct pk_query *query, bool **kept,
                                 struct pk_error *err);
/* Writes a sentence with the values of each key that the query filters by. */
PK_MUST_USE bool pk_label_filter_explain(const struct pk_run *run, const struct pk_query *query, struct pk_out *out,
                                         struct pk_error *err);

#endif
