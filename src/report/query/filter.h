/* A query's filters, other than its times, compiled for one run. They see stacks and labels as they were recorded. */
#ifndef PK_REPORT_QUERY_FILTER_H
#define PK_REPORT_QUERY_FILTER_H

#include "report/notes.h"
#include "report/query/query.h"

struct pk_filter {
    bool *stacks;     /* by stack: whether it is kept; NULL keeps all */
    bool *label_sets; /* likewise */
};

/* On failure too, release `out` with pk_filter_fini. */
PK_MUST_USE bool pk_filter_init(struct pk_filter *out, const struct pk_run *run, const struct pk_query *query,
                                struct pk_error *err);
void pk_filter_fini(struct pk_filter *filter);

static inline bool pk_filter_keeps(const struct pk_filter *filter, pk_stack_id stack, pk_labels_id labels) {
    return (!filter->stacks || filter->stacks[stack]) && (!filter->label_sets || filter->label_sets[labels]);
}

/* Says that nothing passed, and what there is instead. */
PK_MUST_USE bool pk_filter_explain(const struct pk_run *run, const struct pk_query *query, struct pk_notes *notes,
                                   struct pk_error *err);

#endif
