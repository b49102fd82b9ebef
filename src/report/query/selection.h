/* One measure of a run, filtered and transformed: what every report starts from. pk_select makes one. */
#ifndef PK_REPORT_QUERY_SELECTION_H
#define PK_REPORT_QUERY_SELECTION_H

#include "model/calls.h"
#include "report/notes.h"

/* A weighed stack. Several items may share a stack and labels. */
struct pk_item {
    pk_weight weight;
    struct pk_noise noise;
    struct pk_sample sample;
};

/* What rests on stacks that were estimated from calls. Each includes those before it. */
enum pk_estimated { PK_ESTIMATED_NOTHING, PK_ESTIMATED_CUMS, PK_ESTIMATED_SELVES, PK_ESTIMATED_TOTAL };

struct pk_selection {
    const struct pk_run *run;   /* must outlive the selection */
    const char *measure, *unit; /* static, or the run's */
    const struct pk_measure_type *type;
    const char *group;                         /* the query's, or the one that --by implied, or "function" */
    enum pk_accuracy accuracy, total_accuracy; /* the first is unknown where self weights are estimated */
    enum pk_estimated estimated;
    bool is_total_counted; /* by the kernel, so that sampling blurs only how it is divided */
    PK_VEC(struct pk_item) items;
    /* Items are not divided. In a run of repeats, results are sums divided by `divisor`; otherwise it is 1. */
    uint32_t divisor;
    uint64_t stored_measures;     /* a profile contributes if it has any of these: see pk_profile.measures */
    bool *hidden;                 /* by frame: its weight goes to its caller */
    struct pk_call_figures calls; /* if `is_whole`, these outrank what the items' estimated stacks say */
    /* Already divided: */
    pk_weight total, unfiltered_total;
    pk_weight base_total;  /* what `pprof -diff_base` took away, if the run is such a difference */
    struct pk_noise noise; /* as it is shown */
    /* If the samples are ticks that add up to each thread's CPU clock. Otherwise zeros. */
    struct {
        size_t threads;
        double variance, tick_variance; /* of all the ticks, filtered or not, and of one */
    } clock;
    struct pk_notes notes;
};

void pk_selection_fini(struct pk_selection *selection);

/* What percentages are shares of. */
static inline pk_weight pk_selection_whole(const struct pk_selection *selection) {
    return selection->base_total ? selection->base_total : selection->total;
}
/* The noise to show for a mean of items. Where a clock gives the whole time, chance decides only their share of it. */
struct pk_noise pk_selection_shown_noise(const struct pk_selection *selection, struct pk_noise mean);

/* A sum of items as it is reported. */
static inline pk_weight pk_selection_mean(const struct pk_selection *selection, pk_weight sum) {
    return selection->divisor > 1 ? sum / selection->divisor : sum;
}

static inline struct pk_noise pk_selection_mean_noise(const struct pk_selection *selection, struct pk_noise sum) {
    sum.variance /= (double)selection->divisor * selection->divisor;
    return sum;
}

#endif
