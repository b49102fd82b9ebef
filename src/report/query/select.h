/* The first step of every report: one measure of a run, narrowed by the filters. */
#ifndef PK_REPORT_QUERY_SELECT_H
#define PK_REPORT_QUERY_SELECT_H

#include "model/run.h"
#include "report/notes.h"

/* What the user asked for, as typed. All of it is optional. */
struct pk_query {
    const char *by, *group;
    pk_string_list focus, ignore, hide; /* every focus must match a function of the stack; any ignore or hide may */
    pk_string_list labels;              /* "KEY=VALUE" */
    const char *thread;
    const char *from, *to, *at;
    const char *min_size, *max_size;
    bool keep_wrappers;
    bool peak_takes_at; /* not typed: `peak` is then the highest moment up to `at`, the state at that time included */
};

/* A weighed stack. Several items may share a stack and labels. */
struct pk_item {
    pk_weight weight;
    struct pk_noise noise;
    struct pk_sample sample;
};

struct pk_selection {
    const struct pk_run *run;   /* must outlive the selection */
    const char *measure, *unit; /* static, or the run's */
    const struct pk_measure_type *type;
    const char *group; /* the query's, or the one that --by implied, or "function" */
    enum pk_accuracy accuracy;
    PK_VEC(struct pk_item) items;
    /* Items are not divided. In a run of repeats, results are sums divided by `divisor`; otherwise it is 1. */
    uint32_t divisor;
    uint64_t stored_measures; /* a profile contributes if it has any of these: see pk_profile.measures */
    bool *hidden;             /* by frame: its caller is charged instead */
    /* Already divided: */
    pk_weight total, unfiltered_total;
    struct pk_noise noise;
    struct pk_notes notes;
};

/* `run` changes only by reading weights from its store. On failure too, release `out` with pk_selection_fini. */
PK_MUST_USE bool pk_select(struct pk_run *run, const struct pk_query *query, struct pk_selection *out,
                           struct pk_error *err);
void pk_selection_fini(struct pk_selection *selection);

/* A sum of items as it is reported. */
static inline pk_weight pk_selection_mean(const struct pk_selection *selection, pk_weight sum) {
    return selection->divisor > 1 ? sum / selection->divisor : sum;
}

static inline struct pk_noise pk_selection_mean_noise(const struct pk_selection *selection, struct pk_noise sum) {
    sum.variance /= (double)selection->divisor * selection->divisor;
    return sum;
}

/* The measure that `query->by` means for this run: its default if `by` is NULL or names a group. */
const char *pk_query_measure(const struct pk_run *run, const struct pk_query *query);
/* The group that the query asks for, by `group` or by `by`; NULL if it asks for none. */
const char *pk_query_group(const struct pk_run *run, const struct pk_query *query);

#endif
