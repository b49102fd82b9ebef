/* Confidence intervals for the change in one weight. docs/diff.md explains the method. */
#ifndef PK_REPORT_STATS_INTERVAL_H
#define PK_REPORT_STATS_INTERVAL_H

#include "report/stacks/calltree.h"

#define PK_DIFF_ALPHA 0.05
/* The standard deviation assumed for the logarithm of a time when no repeats show it. */
#define PK_ASSUMED_SPREAD 0.15

/* What is known of the noise in two runs. Arrays are by PK_SIDE_NEW and PK_SIDE_BASE. */
struct pk_noise_model {
    uint32_t repeats[2];
    bool paired;       /* the Nth repeats of the two sides were recorded next to each other */
    bool unknown;      /* nothing says how far the weights can be trusted, so there are no intervals */
    double assumed;    /* PK_ASSUMED_SPREAD, or 0 if repeats show the spread or the measure has none */
    double borrowed;   /* if only one side has repeats: their totals' standard deviation, as a share of their mean */
    double quantum[2]; /* what one more sample would add to a side's mean; 0 if it is not sampled */
    /* Where ticks of a CPU clock add up to a measured time: that time, and the variance left in it. Otherwise 0. */
    double clocked[2], clocked_variance[2];
};

/* One weight over the repeats of both sides. */
struct pk_diff_tally {
    double mean[2];
    double squares[2];   /* summed squared deviations from the mean */
    double pair_squares; /* the same for new minus base, if paired */
    double sampling[2];  /* the variance of the mean that sampling causes */
};

/* Bounds for the new mean minus the base mean. Both are NaN if unknown. */
struct pk_interval {
    double low, high;
};

static inline double pk_diff_tally_delta(const struct pk_diff_tally *tally) {
    return tally->mean[PK_SIDE_NEW] - tally->mean[PK_SIDE_BASE];
}

/* Adds the values of the repeat with this index, to each side that has so many. */
void pk_diff_tally_add(struct pk_diff_tally *tally, const struct pk_noise_model *model, uint32_t repeat,
                       const double values[2]);
/* The same for the repeats from `first` up to `end`, in which the weight is 0 on both sides. */
void pk_diff_tally_add_zeros(struct pk_diff_tally *tally, const struct pk_noise_model *model, uint32_t first,
                             uint32_t end);
/* Misses the true change with a chance of about `alpha`, or less. */
struct pk_interval pk_diff_tally_interval(const struct pk_diff_tally *tally, const struct pk_noise_model *model,
                                          double alpha);

enum { PK_MANY_REPEATS = 1000 };
/* How many repeats a side would probably keep the interval within `distance` of the change; at most PK_MANY_REPEATS. */
uint32_t pk_diff_tally_repeats_needed(const struct pk_diff_tally *tally, const struct pk_noise_model *model,
                                      double distance);

/* Many intervals that all hold together, except with the chance `alpha`. Set that and the model, zero the rest, and
 * enrol every tally before asking for any interval. */
struct pk_family {
    const struct pk_noise_model *model;
    double alpha;
    double members, size;
    float critical[64][48]; /* a cache, by rounded error rate and degrees of freedom */
};

void pk_family_enrol(struct pk_family *family, const struct pk_diff_tally *tally);
struct pk_interval pk_family_interval(struct pk_family *family, const struct pk_diff_tally *tally);
/* The same, but a few repeats that vary no more than sampling and a busy machine explain never give a wider interval
 * than one profile a side would. It may miss twice as often. */
struct pk_interval pk_family_capped_interval(struct pk_family *family, const struct pk_diff_tally *tally);

#endif
