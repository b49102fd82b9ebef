#include "report/stats/interval.h"

#include "report/stats/student.h"

#include <math.h>

enum {
    /* With fewer repeats, a side often looks steady by luck, so it is taken to vary at least as much as a longer one.
     */
    FEW_REPEATS = 10,
    /* What to suggest when nothing is known of the noise. */
    USUAL_REPEATS = 5,
};

void pk_diff_tally_add(struct pk_diff_tally *tally, const struct pk_noise_model *model, uint32_t repeat,
                       const double values[2]) {
    /* Welford's update, under which equal values leave exactly no deviation. */
    double steps[2] = {0, 0}, kept = (double)repeat / (repeat + 1);
    for (int side = 0; side < 2; side++) {
        if (repeat >= model->repeats[side])
            continue;
        steps[side] = values[side] - tally->mean[side];
        tally->mean[side] += steps[side] / (repeat + 1);
        tally->squares[side] += steps[side] * steps[side] * kept;
    }
    if (model->paired)
        tally->pair_squares += (steps[0] - steps[1]) * (steps[0] - steps[1]) * kept;
}

void pk_diff_tally_add_zeros(struct pk_diff_tally *tally, const struct pk_noise_model *model, uint32_t first,
                             uint32_t end) {
    double difference = tally->mean[0] - tally->mean[1];
    for (int side = 0; side < 2; side++) {
        uint32_t count = end < model->repeats[side] ? end : model->repeats[side];
        if (first >= count)
            continue;
        /* Chan's formula for joining two samples. */
        double share = (double)first / count, kept = share * (count - first);
        tally->squares[side] += tally->mean[side] * tally->mean[side] * kept;
        tally->mean[side] *= share;
        tally->pair_squares += model->paired && !side ? difference * difference * kept : 0;
    }
}

/* An estimated variance, and its degrees of freedom. */
struct spread {
    double variance, freedom;
};

/* Between single repeats of one side. */
static struct spread side_spread(const struct pk_diff_tally *tally, const struct pk_noise_model *model, int side) {
    double count = model->repeats[side], other_count = model->repeats[!side];
    struct spread own = {count > 1 ? tally->squares[side] / (count - 1) : 0, count - 1};
    if (count >= FEW_REPEATS || count >= other_count)
        return own;
    struct spread lent = {tally->squares[!side] / (other_count - 1), other_count - 1};
    if (count == 1)
        lent.variance = fmax(lent.variance, pow(model->borrowed * tally->mean[side], 2));
    return lent.variance >= own.variance ? lent : own;
}

/* Of the difference of the means, as the repeats show it. */
static struct spread repeat_spread(const struct pk_diff_tally *tally, const struct pk_noise_model *model) {
    const uint32_t *repeats = model->repeats;
    if (model->paired)
        return (struct spread){tally->pair_squares / (repeats[0] - 1) / repeats[0], repeats[0] - 1};
    double variance = 0, uncertainty = 0;
    for (int side = 0; side < 2; side++) {
        struct spread one = side_spread(tally, model, side);
        double part = one.variance / repeats[side];
        variance += part;
        uncertainty += part > 0 ? part * part / one.freedom : 0;
    }
    /* Welch and Satterthwaite. A variance that both sides share is still only one estimate. */
    double most = (double)repeats[0] + repeats[1] - 2;
    return (struct spread){variance, uncertainty > 0 ? fmax(1, fmin(variance * variance / uncertainty, most)) : 1};
}

static double sampling_variance(const struct pk_diff_tally *tally, const struct pk_noise_model *model, int side) {
    double variance = tally->sampling[side];
    if (!(model->clocked[side] > 0))
        return variance;
    /* The clock gives the whole time, and chance decides only this weight's share of it. */
    double share = fmin(1, fabs(tally->mean[side]) / model->clocked[side]);
    return fmin(variance, variance * (1 - share) + share * model->clocked_variance[side]);
}

/* What one more sample of this weight would add to the side's mean. */
static double quantum(const struct pk_diff_tally *tally, const struct pk_noise_model *model, int side) {
    if (tally->mean[side] != 0)
        return fmin(sampling_variance(tally, model, side) / fabs(tally->mean[side]), sqrt(tally->sampling[side]));
    if (model->quantum[side] == 0 || tally->mean[!side] == 0)
        return model->quantum[side];
    double seen = tally->sampling[!side] / fabs(tally->mean[!side]) * model->repeats[!side] / model->repeats[side];
    return fmax(model->quantum[side], seen);
}

/* How far below and above its mean a side's true weight may lie, by its sampling error and any assumed spread. */
static struct pk_interval side_reach(const struct pk_diff_tally *tally, const struct pk_noise_model *model, int side,
                                     double z) {
    /* The score interval of a Poisson count. Unlike mean ± z sigma, it leaves room above a weight of few samples. */
    double skew = quantum(tally, model, side) * z * z / 2;
    double middle = sqrt(z * z * sampling_variance(tally, model, side) + skew * skew);
    struct pk_interval reach = {middle - skew, middle + skew};
    /* Its lower end is too bold for one or two samples, which a far smaller weight can give. */
    if (fabs(tally->mean[side]) < 2.5 * quantum(tally, model, side))
        reach.low = fmax(reach.low, fabs(tally->mean[side]));
    if (model->assumed > 0) {
        reach.low = hypot(reach.low, tally->mean[side] * expm1(-z * model->assumed));
        reach.high = hypot(reach.high, tally->mean[side] * expm1(z * model->assumed));
    }
    return reach;
}

/* The wider, at each end, of what the repeats and what sampling allow. */
static struct pk_interval combine(const struct pk_diff_tally *tally, const struct pk_noise_model *model,
                                  double repeat_margin, double z) {
    if (model->unknown)
        return (struct pk_interval){NAN, NAN};
    struct pk_interval new = side_reach(tally, model, PK_SIDE_NEW, z), base = side_reach(tally, model, PK_SIDE_BASE, z);
    double delta = pk_diff_tally_delta(tally);
    return (struct pk_interval){delta - fmax(repeat_margin, hypot(new.low, base.high)),
                                delta + fmax(repeat_margin, hypot(new.high, base.low))};
}

struct pk_interval pk_diff_tally_interval(const struct pk_diff_tally *tally, const struct pk_noise_model *model,
                                          double alpha) {
    struct spread spread = repeat_spread(tally, model);
    double margin = pk_student_critical(alpha, spread.freedom) * sqrt(spread.variance);
    return combine(tally, model, margin, pk_student_critical(alpha, INFINITY));
}

uint32_t pk_diff_tally_repeats_needed(const struct pk_diff_tally *tally, const struct pk_noise_model *model,
                                      double distance) {
    if (model->unknown)
        return USUAL_REPEATS;
    /* The variance of the difference between one repeat of each side. */
    double seen = model->paired ? tally->pair_squares / (model->repeats[0] - 1) : 0, expected = 0;
    for (int side = 0; side < 2; side++) {
        seen += model->paired ? 0 : side_spread(tally, model, side).variance;
        double sampling = fmax(sampling_variance(tally, model, side), pow(quantum(tally, model, side), 2));
        expected += sampling * model->repeats[side] + pow(model->assumed * tally->mean[side], 2);
    }
    const double power = 0.84; /* the normal quantile for succeeding four times in five */
    uint32_t count = (uint32_t)fmax(3, fmin(model->repeats[0], model->repeats[1]) + 1);
    for (; count < PK_MANY_REPEATS; count += 1 + count / 16) {
        double t = pk_student_critical(PK_DIFF_ALPHA, (count - 1) * (model->paired ? 1 : 2));
        if ((t + power) * sqrt(fmax(seen, expected) / count) <= distance)
            return count;
    }
    return PK_MANY_REPEATS;
}

static double size_of(const struct pk_diff_tally *tally) {
    return fabs(tally->mean[0]) + fabs(tally->mean[1]);
}

void pk_family_enrol(struct pk_family *family, const struct pk_diff_tally *tally) {
    family->members += size_of(tally) > 0;
    family->size += size_of(tally);
}

/* For the error rate alpha / 2^(level / 2). The degrees of freedom are rounded down, which errs on the wide side. */
static double cached_critical(struct pk_family *family, size_t level, double freedom) {
    size_t normal = PK_COUNT(family->critical[0]) - 1, slot = normal;
    if (freedom < 16) {
        slot = (size_t)(2 * (freedom - 1) + 1e-9);
        freedom = 1 + (double)slot / 2;
    } else if (isfinite(freedom)) {
        slot = (size_t)fmin(30 + 4 * log2(freedom / 16), (double)normal - 1);
        freedom = 16 * exp2((double)(slot - 30) / 4);
    }
    float *critical = &family->critical[level][slot];
    if (*critical == 0)
        *critical = (float)pk_student_critical(family->alpha * exp2((double)level / -2), freedom);
    return *critical;
}

static size_t level_of(const struct pk_family *family, const struct pk_diff_tally *tally) {
    /* Bonferroni with weights: half of the error rate is split evenly and half by size, so that thousands of tiny rows
     * cost the large ones little. */
    double share = family->size > 0 ? 0.5 / family->members + 0.5 * size_of(tally) / family->size : 1;
    size_t last_level = PK_COUNT(family->critical) - 1;
    return (size_t)fmin(fmax(0, ceil(-2 * log2(share))), (double)last_level);
}

struct pk_interval pk_family_interval(struct pk_family *family, const struct pk_diff_tally *tally) {
    size_t level = level_of(family, tally);
    struct spread spread = repeat_spread(tally, family->model);
    double margin = spread.variance > 0 ? cached_critical(family, level, spread.freedom) * sqrt(spread.variance) : 0;
    return combine(tally, family->model, margin, cached_critical(family, level, INFINITY));
}

struct pk_interval pk_family_capped_interval(struct pk_family *family, const struct pk_diff_tally *tally) {
    const double most_excess = 3; /* three repeats exceed their true variance so far one time in twenty */
    struct pk_interval interval = pk_family_interval(family, tally);
    struct pk_noise_model busy = *family->model;
    double repeats = fmin(busy.repeats[0], busy.repeats[1]), explained = 0;
    if (busy.unknown || repeats >= FEW_REPEATS || busy.repeats[0] + busy.repeats[1] == 2)
        return interval;
    busy.assumed = PK_ASSUMED_SPREAD;
    for (int side = 0; side < 2; side++)
        explained +=
            sampling_variance(tally, &busy, side) + pow(busy.assumed * tally->mean[side], 2) / busy.repeats[side];
    double seen = repeat_spread(tally, &busy).variance;
    if (seen > most_excess * explained)
        return interval;
    double z = cached_critical(family, level_of(family, tally), INFINITY);
    struct pk_interval cap = combine(tally, &busy, z * sqrt(seen), z);
    return (struct pk_interval){fmax(interval.low, cap.low), fmin(interval.high, cap.high)};
}
