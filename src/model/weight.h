/* Weights, in fixed point with nine decimals. Every 64-bit integer is exact, so are the decimals that people write,
 * sums do not depend on their order, and an estimate keeps its fraction until it is shown. Add, subtract and compare
 * with the usual operators. A run keeps the sum of each measure within 64 bits, so no sum of its weights overflows. */
#ifndef PK_MODEL_WEIGHT_H
#define PK_MODEL_WEIGHT_H

#include "base/io/out.h"

typedef __int128 pk_weight;

#define PK_WEIGHT_ONE ((pk_weight)1000000000)
#define PK_WEIGHT_MAX (INT64_MAX * PK_WEIGHT_ONE)

/* How a sampled weight came about. Both add up over samples. */
struct pk_noise {
    uint64_t observations;
    double variance; /* of the estimate, in the measure's unit squared */
};

#define PK_NO_NOISE ((struct pk_noise){0})

static inline pk_weight pk_weight_of(int64_t whole) {
    return whole * PK_WEIGHT_ONE;
}

static inline pk_weight pk_weight_of_unsigned(uint64_t whole) {
    return whole * PK_WEIGHT_ONE;
}

static inline pk_weight pk_weight_abs(pk_weight weight) {
    return weight < 0 ? -weight : weight;
}

static inline double pk_weight_real(pk_weight weight) {
    /* Converting 128 bits is a library call, and gives the same. */
    return (weight == (int64_t)weight ? (double)(int64_t)weight : (double)weight) / 1e9;
}

/* NaN, and values beyond 64 bits, give a weight that pk_run_add refuses. */
pk_weight pk_weight_of_real(double value);
/* The nearest integer, halves away from zero, clamped to 64 bits. */
int64_t pk_weight_round(pk_weight weight);
/* 100 * part / whole, or 0 if `whole` is 0. */
double pk_weight_percent(pk_weight part, pk_weight whole);

/* Removes a number such as 12, -0.5 or 1.5e3 from the front of `rest`. One beyond 64 bits reads as a weight just above
 * PK_WEIGHT_MAX. False, with `rest` unchanged, if there is no number. */
bool pk_weight_take(struct pk_text *rest, pk_weight *weight);
/* Writes all its digits, and no point if it is whole. */
void pk_weight_write(struct pk_out *out, pk_weight weight);

static inline void pk_noise_add(struct pk_noise *sum, struct pk_noise noise) {
    sum->observations += noise.observations;
    sum->variance += noise.variance;
}

/* For `observations` ticks of equal size that weigh `weight` together. Their number is taken as Poisson. */
struct pk_noise pk_noise_of_ticks(uint64_t observations, pk_weight weight);
/* For `observations` blocks, each sampled with `probability`, whose scaled weights add up to `weight`. */
struct pk_noise pk_noise_of_blocks(uint64_t observations, double probability, pk_weight weight);
/* The chance that a block of `size` bytes is sampled when the mean interval is `interval` bytes. */
double pk_sampling_probability(double size, double interval);
/* Half the width of the 95% interval, in the measure's unit. */
double pk_noise_margin(struct pk_noise noise);

#endif
