/* The first step of every comparison: one measure of two runs, filtered alike and brought to the same scale. */
#ifndef PK_REPORT_DIFF_PAIR_H
#define PK_REPORT_DIFF_PAIR_H

#include "report/calltree.h"
#include "report/diff_interval.h"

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
    struct pk_noise_model model;
    bool same_recording;   /* both sides are the very same profiles, by their source or their start */
    struct pk_notes notes; /* those of both sides, and the comparison's own */
};

/* Chooses a measure that both runs have, or fails with the reason. The runs must outlive `out`, and may be the same.
 * On failure too, release `out` with pk_diff_pair_fini, which also accepts a zeroed one. */
PK_MUST_USE bool pk_diff_pair_select(struct pk_run *base, struct pk_run *new, const struct pk_query *query,
                                     const struct pk_diff_options *options, struct pk_diff_pair *out,
                                     struct pk_error *err);
void pk_diff_pair_fini(struct pk_diff_pair *pair);

/* Sums the items of both sides into `count` zeroed tallies. `cells[side]` gives each item's tally. If there are
 * `parents`, each below its child's index, a tally also counts in its ancestors, up to tally 0. */
PK_MUST_USE bool pk_diff_pair_tally(const struct pk_diff_pair *pair, uint32_t *const cells[2], const uint32_t *parents,
                                    struct pk_tally *tallies, size_t count, struct pk_error *err);

/* A pk_rename_fn that removes what differs between builds: compiler suffixes, hashes, addresses, line numbers. */
void pk_diff_rename(enum pk_frame_group what, const char *name, struct pk_out *out);

#endif
