/* One measure of two runs, filtered alike and brought to the same scale. pk_diff_pair_select makes them. */
#ifndef PK_REPORT_DIFF_SIDES_H
#define PK_REPORT_DIFF_SIDES_H

#include "report/stacks/calltree.h"
#include "report/stats/interval.h"

/* What the user asked for, as typed. All of it is optional. */
struct pk_diff_options {
    bool normalize;        /* scale every profile to the base's total */
    const char *per;       /* "second", or the work that each side did: "BASE,NEW" */
    const char *assume;    /* what weights of unknown accuracy are: "exact" or "counts" */
    const char *fail_over; /* "5%", "20MB" */
    bool each_row;
    const char *sort; /* "cum" to show the rows by their cumulative change */
    /* Not 0 at one of several looks at growing runs: the error rate that this look may spend, in place of 5%. */
    double look_alpha;
};

/* What frames of a run were before they were changed. */
struct pk_frame_edit {
    struct pk_frame *const *frames; /* the run's array, which may move */
    pk_frame_id id;
    struct pk_frame before;
};

typedef PK_VEC(struct pk_frame_edit) pk_frame_edits;

struct pk_diff_pair {
    /* By PK_SIDE_NEW and PK_SIDE_BASE. Their items and totals are already scaled. */
    struct pk_selection sides[2];
    uint32_t *repeats[2]; /* by profile: which of the side's `divisor` repeats it is */
    struct pk_diff_options options;
    const char *per; /* for after an amount: "", " per second" or " per unit of work" */
    double scale[2]; /* what the totals were multiplied by */
    struct pk_noise_model model;
    bool is_total_known;   /* it has an interval, even if the model gives the rows none */
    bool told_exact;       /* the user vouched for weights of unknown accuracy */
    bool may_drift;        /* repeats that did not take turns, of a measure that the machine sways */
    pk_frame_edits edits;  /* to the base */
    bool same_recording;   /* both sides are the very same profiles, by their source or their start */
    struct pk_notes notes; /* those of both sides, and the comparison's own */
};

/* Changes a frame of the base until the pair is released. */
PK_MUST_USE static inline bool pk_diff_pair_edit(struct pk_diff_pair *pair, struct pk_run *base, pk_frame_id id,
                                                 struct pk_frame frame, struct pk_error *err) {
    if (!pk_vec_push(&pair->edits, ((struct pk_frame_edit){&base->frames.items, id, base->frames.items[id]}), err))
        return false;
    base->frames.items[id] = frame;
    return true;
}

static inline const char *pk_diff_pair_name(const struct pk_diff_pair *pair, int side) {
    return pk_run_text(pair->sides[side].run, pair->sides[side].run->name);
}

static inline bool pk_diff_pair_estimates(const struct pk_diff_pair *pair, enum pk_estimated what) {
    return pair->sides[0].estimated >= what || pair->sides[1].estimated >= what;
}

static inline double pk_diff_pair_alpha(const struct pk_diff_pair *pair) {
    return pair->options.look_alpha > 0 ? pair->options.look_alpha : PK_DIFF_ALPHA;
}

#endif
