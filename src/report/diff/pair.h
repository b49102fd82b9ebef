/* The first step of every comparison: one measure of two runs, filtered alike and brought to the same scale. */
#ifndef PK_REPORT_DIFF_PAIR_H
#define PK_REPORT_DIFF_PAIR_H

#include "report/stacks/calltree.h"
#include "report/stats/interval.h"

/* What the user asked for, as typed. All of it is optional. */
struct pk_diff_options {
    bool normalize;        /* scale every profile to the base's total */
    const char *per;       /* "second", or the work that each side did: "BASE,NEW" */
    const char *assume;    /* what weights of unknown accuracy are: "exact" or "counts" */
    const char *fail_over; /* "5%", "20MB" */
    bool each_row;
    /* Not 0 at one of several looks at growing runs: the error rate that this look may spend, in place of 5%. */
    double look_alpha;
};

struct pk_diff_pair {
    /* By PK_SIDE_NEW and PK_SIDE_BASE. Their items and totals are already scaled. */
    struct pk_selection sides[2];
    uint32_t *repeats[2]; /* by profile: which of the side's `divisor` repeats it is */
    struct pk_diff_options options;
    const char *per; /* for after an amount: "", " per second" or " per unit of work" */
    double scale[2]; /* what the totals were multiplied by */
    struct pk_noise_model model;
    bool told_exact;       /* the user vouched for weights of unknown accuracy */
    bool same_recording;   /* both sides are the very same profiles, by their source or their start */
    struct pk_notes notes; /* those of both sides, and the comparison's own */
};

/* Chooses a measure that both runs have, or fails with the reason. The runs must outlive `out`, and may be the same.
 * On failure too, release `out` with pk_diff_pair_fini, which also accepts a zeroed one. */
PK_MUST_USE bool pk_diff_pair_select(struct pk_run *base, struct pk_run *new, const struct pk_query *query,
                                     const struct pk_diff_options *options, struct pk_diff_pair *out,
                                     struct pk_error *err);
void pk_diff_pair_fini(struct pk_diff_pair *pair);

static inline const char *pk_diff_pair_name(const struct pk_diff_pair *pair, int side) {
    return pk_run_text(pair->sides[side].run, pair->sides[side].run->name);
}

static inline double pk_diff_pair_alpha(const struct pk_diff_pair *pair) {
    return pair->options.look_alpha > 0 ? pair->options.look_alpha : PK_DIFF_ALPHA;
}

/* A pk_rename_fn that removes what differs between builds: compiler suffixes, hashes, addresses, line numbers. With
 * PK_BY_NO_FRAME, the name is that of a thread or a process, and loses its id. */
void pk_diff_rename(enum pk_frame_group what, const char *name, struct pk_out *out);

#endif
