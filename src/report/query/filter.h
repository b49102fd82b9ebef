/* A query's filters, other than its times, compiled for one run. */
#ifndef PK_REPORT_QUERY_FILTER_H
#define PK_REPORT_QUERY_FILTER_H

#include "report/query/select.h"

struct pk_filter {
    bool *stacks;     /* by stack: whether it is kept; NULL keeps all */
    bool *label_sets; /* likewise */
    bool *hidden;     /* by frame */
};

/* `measure` decides whether allocation wrappers are hidden. On failure too, release `out` with pk_filter_fini. */
PK_MUST_USE bool pk_filter_init(struct pk_filter *out, const struct pk_run *run, const struct pk_query *query,
                                const char *measure, struct pk_error *err);
void pk_filter_fini(struct pk_filter *filter);

static inline bool pk_filter_keeps(const struct pk_filter *filter, pk_stack_id stack, pk_labels_id labels) {
    return (!filter->stacks || filter->stacks[stack]) && (!filter->label_sets || filter->label_sets[labels]);
}

#endif
