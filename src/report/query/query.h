/* What the user asked of a report, as typed. All of it is optional.
 *
 * A report runs one way: measure, items, filter, transform, group, roll up. No step calls back. */
#ifndef PK_REPORT_QUERY_QUERY_H
#define PK_REPORT_QUERY_QUERY_H

#include "model/run.h"

struct pk_query {
    const char *by, *group;
    const char *from, *to, *at;

    pk_string_list focus, ignore; /* every focus must match a function of the stack; any ignore may */
    pk_string_list labels;        /* "KEY=VALUE", "KEY!=VALUE" or "KEY~RE" */
    pk_string_list threads, processes;
    const char *min_size, *max_size;

    pk_string_list root, prune, hide, show; /* any of each may match */
    pk_string_list collapse, rename, trim_path;
    bool keep_wrappers, hide_wrappers, native;

    /* Not typed: */
    bool peak_takes_at;  /* `peak` is the highest moment up to `at`, the state at that time included */
    struct pk_run *peer; /* the other run of a comparison, whose names and wrappers count as this one's */
};

static inline bool pk_query_has_time(const struct pk_query *query) {
    return query->from || query->to || query->at;
}

static inline bool pk_query_filters_stacks(const struct pk_query *query) {
    return query->focus.count || query->ignore.count;
}

static inline bool pk_query_transforms(const struct pk_query *query) {
    return query->root.count || query->prune.count || query->hide.count || query->show.count || query->collapse.count ||
           query->rename.count || query->trim_path.count || query->hide_wrappers;
}

/* Whether it asks for other stacks than those that were recorded. */
static inline bool pk_query_reshapes(const struct pk_query *query) {
    return pk_query_filters_stacks(query) || pk_query_transforms(query);
}

#endif
