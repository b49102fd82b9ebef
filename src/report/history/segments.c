#include "report/history/segments.h"

#include "report/stats/student.h"

#include <math.h>
#include <string.h>

enum { SLOPE_POINTS = 10, NEIGHBOURS = 3, ROUNDS = 4 };

/* The chance of a false change that all the places of a series share. bench/trend_trials.py measures what comes of it.
 */
#define ALPHA 0.01
#define OUTLIER_ALPHA 0.004
/* Beyond this share, far points are no accidents but the noise itself, as when a benchmark has two modes. */
#define MOST_OUTLIERS 0.2
/* What counts as noise, in standard deviations. Outliers that get into the first guess hide each other and a step. */
#define GUESS_REACH 2.5
#define PLACE_REACH 4.0
#define MOST_CORRELATION 0.9
/* The standard deviation of a normal variable over the median of its size. */
#define MEDIAN_TO_DEVIATION 1.4826
/* Twice the log-likelihood that a place may lose to the best, for a 95% range (Hansen 2000). */
#define PLACE_SLACK 7.35
/* Places are judged under Student's t with this freedom, so that no single point decides. */
#define TAIL_FREEDOM 8.0

static int compare_reals(const void *left, const void *right) {
    return PK_ORDER(*(const double *)left, *(const double *)right);
}

double pk_median(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_reals);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static double median_of_copy(const double *values, size_t count, double *scratch) {
    memcpy(scratch, values, count * sizeof *values);
    return pk_median(scratch, count);
}

/* The mean square of `sizes`, without those beyond `reach` standard deviations, as their median gives those. */
static double robust_square(double *sizes, size_t count, double reach) {
    double limit = reach * MEDIAN_TO_DEVIATION * pk_median(sizes, count), sum = 0;
    size_t kept = 0;
    for (; kept < count && (sizes[kept] <= limit || (double)kept < 0.7 * (double)count - 1); kept++)
        sum += sizes[kept] * sizes[kept];
    return sum / (double)kept;
}

/* Sums over the points that are no outliers. */
struct sums {
    double n, x, y, xx, xy, yy;
};

static struct sums with_point(struct sums sums, double x, double y) {
    return (struct sums){sums.n + 1, sums.x + x, sums.y + y, sums.xx + x * x, sums.xy + x * y, sums.yy + y * y};
}

static void fit_segment(const struct pk_fit *fit, struct pk_segment *segment) {
    struct sums sums = {0};
    double origin = fit->values[segment->first];
    for (size_t i = segment->first; i < segment->end; i++)
        if (!fit->is_outlier[i])
            sums = with_point(sums, (double)i, fit->values[i] - origin);
    if (sums.n < 1)
        return;
    segment->slopes &= sums.n > 2;
    segment->count = sums.n;
    segment->centre = sums.x / sums.n;
    segment->mean = origin + sums.y / sums.n;
    segment->reach = sums.xx - sums.x * segment->centre;
    segment->slope = segment->slopes ? (sums.xy - sums.y * segment->centre) / segment->reach : 0;
}

/* The best way to cut the points before one index. */
struct cut {
    struct sums sums;
    double cost;
    size_t previous;
    bool slopes;
};

struct work {
    struct pk_fit *fit;
    struct cut *cuts;
    double *residuals, *scratch;
};

static void mark_outliers(const struct work *work) {
    struct pk_fit *fit = work->fit;
    size_t most = (size_t)fmax(MOST_OUTLIERS * (double)fit->count, fmin(2, floor((double)fit->count / 4)));
    for (size_t i = 0; i < fit->count; i++)
        work->scratch[i] = fabs(work->residuals[i]);
    qsort(work->scratch, fit->count, sizeof *work->scratch, compare_reals);
    double limit = fmax(pk_student_critical(OUTLIER_ALPHA, fit->freedom) * sqrt(fit->variance),
                        work->scratch[fit->count - 1 - most]);
    for (size_t i = 0; i < fit->count; i++)
        fit->is_outlier[i] = fabs(work->residuals[i]) > limit;
}

/* A change spoils just one step between neighbours, and a running median follows it. */
static void guess_noise(const struct work *work) {
    struct pk_fit *fit = work->fit;
    size_t count = fit->count;
    for (size_t i = 1; i < count; i++)
        work->scratch[i - 1] = fabs(fit->values[i] - fit->values[i - 1]);
    fit->variance = fmax(count > 1 ? robust_square(work->scratch, count - 1, GUESS_REACH) / 2 : 0, fit->least_variance);
    fit->freedom = fmax(1, (double)count - 1);
    fit->inflation = 1;
    for (size_t i = 0; i < count; i++) {
        bool is_at_end = i < NEIGHBOURS || i + NEIGHBOURS >= count;
        size_t width = is_at_end ? 2 * PK_LASTING_POINTS_AT_END - 1 : 2 * NEIGHBOURS + 1;
        width = width < count ? width : count;
        size_t first = !is_at_end ? i - NEIGHBOURS : i < NEIGHBOURS ? 0 : count - width;
        work->residuals[i] = fit->values[i] - median_of_copy(fit->values + first, width, work->scratch);
    }
    mark_outliers(work);
}

/* Tries the points from `first` up to `end` as the last segment, level and sloping. */
static void try_segment(struct cut *cuts, size_t first, size_t end, double penalty) {
    const struct sums *a = &cuts[first].sums, *b = &cuts[end].sums;
    double n = b->n - a->n, x = b->x - a->x, y = b->y - a->y;
    double cost = cuts[first].cost + penalty + (b->yy - a->yy) - y * y / n, gain = 0;
    if (n >= SLOPE_POINTS) {
        double xy = b->xy - a->xy - x * y / n;
        gain = fmax(0, xy * xy / (b->xx - a->xx - x * x / n) - penalty);
    }
    if (cost - gain < cuts[end].cost)
        cuts[end] = (struct cut){*b, cost - gain, first, gain > 0};
}

/* Optimal partitioning: the least squared error, with a penalty for each cut and each slope. */
static bool partition(const struct work *work, struct pk_error *err) {
    struct pk_fit *fit = work->fit;
    struct cut *cuts = work->cuts;
    fit->critical = pk_student_critical(ALPHA / (double)fit->count, fit->freedom);
    double penalty = fit->critical * fit->critical * fit->variance * fit->inflation;
    for (size_t end = 1; end <= fit->count; end++) {
        struct sums sums = cuts[end - 1].sums;
        if (!fit->is_outlier[end - 1])
            sums = with_point(sums, (double)(end - 1), fit->values[end - 1] - fit->values[0]);
        cuts[end] = (struct cut){.sums = sums, .cost = INFINITY};
        for (size_t first = 0; first < end; first++) {
            if (sums.n - cuts[first].sums.n <
                (first && end < fit->count ? PK_LASTING_POINTS : PK_LASTING_POINTS_AT_END))
                break;
            try_segment(cuts, first, end, penalty);
        }
    }
    size_t count = 0;
    for (size_t end = fit->count; end; end = cuts[end].previous)
        count++;
    fit->segments.count = 0;
    if (!pk_vec_extend(&fit->segments, count, err))
        return false;
    for (size_t end = fit->count; end; end = cuts[end].previous) {
        fit->segments.items[--count] = (struct pk_segment){cuts[end].previous, end, .slopes = cuts[end].slopes};
        fit_segment(fit, &fit->segments.items[count]);
    }
    return true;
}

static void find_residuals(const struct work *work) {
    const struct pk_fit *fit = work->fit;
    for (size_t s = 0; s < fit->segments.count; s++) {
        struct pk_segment *segment = &fit->segments.items[s];
        fit_segment(fit, segment);
        for (size_t i = segment->first; i < segment->end; i++)
            work->residuals[i] = fit->values[i] - pk_segment_at(segment, i);
    }
}

static void measure_noise(const struct work *work) {
    struct pk_fit *fit = work->fit;
    double squares = 0, products = 0, previous = 0, kept = 0, parameters = 0;
    find_residuals(work);
    for (size_t i = 0; i < fit->count; i++) {
        if (fit->is_outlier[i])
            continue;
        squares += work->residuals[i] * work->residuals[i];
        products += work->residuals[i] * previous;
        previous = work->residuals[i];
        kept++;
    }
    for (size_t s = 0; s < fit->segments.count; s++)
        parameters += 1 + fit->segments.items[s].slopes;
    fit->freedom = fmax(1, kept - parameters);
    fit->variance = fmax(squares / fit->freedom, fit->least_variance);
    /* Each fitted parameter makes the residuals look less alike than the points are. */
    double correlation = squares > 0 ? fmin(fmax(products / squares + parameters / kept, 0), MOST_CORRELATION) : 0;
    fit->inflation = (1 + correlation) / (1 - correlation);
}

bool pk_fit_build(struct pk_fit *fit, struct pk_error *err) {
    struct work work = {.fit = fit};
    bool ok = pk_array_new(fit->is_outlier, fit->count, err) && pk_array_new(work.cuts, fit->count + 1, err) &&
              pk_array_new(work.residuals, fit->count, err) && pk_array_new(work.scratch, fit->count, err);
    if (ok)
        guess_noise(&work);
    for (int round = 0; ok && round < ROUNDS && (ok = partition(&work, err)); round++) {
        measure_noise(&work);
        mark_outliers(&work);
        measure_noise(&work);
    }
    free(work.cuts);
    free(work.residuals);
    free(work.scratch);
    return ok;
}

void pk_fit_move(struct pk_fit *fit, size_t index, size_t first) {
    struct pk_segment *sides = &fit->segments.items[index - 1];
    size_t former = sides[1].first;
    const struct pk_segment *gainer = &sides[first < former];
    double limit = pk_student_critical(OUTLIER_ALPHA, fit->freedom) * sqrt(fit->variance);
    for (size_t i = first < former ? first : former; i < first || i < former; i++)
        fit->is_outlier[i] = fabs(fit->values[i] - pk_segment_at(gainer, i)) > limit;
    sides[0].end = sides[1].first = first;
    fit_segment(fit, &sides[0]);
    fit_segment(fit, &sides[1]);
}

void pk_fit_fini(struct pk_fit *fit) {
    pk_vec_free(&fit->segments);
    free(fit->is_outlier);
    fit->is_outlier = NULL;
}

/* What it costs to count a point before the change, and not after it. */
static double cost_before(const double *values, size_t index, const struct pk_segment sides[2], double variance) {
    double costs[2];
    for (int side = 0; side < 2; side++)
        costs[side] = log1p(pow(values[index] - pk_segment_at(&sides[side], index), 2) / variance / TAIL_FREEDOM);
    return (TAIL_FREEDOM + 1) * (costs[0] - costs[1]);
}

struct pk_place pk_place_between(const double *values, const struct pk_segment sides[2], double variance) {
    size_t first = sides[0].first + 1, end = sides[1].end, cut = sides[1].first;
    double cost = 0, least = INFINITY, mass = 0, passed = 0;
    for (size_t at = first; at < end; at++)
        least = fmin(least, cost += cost_before(values, at - 1, sides, variance));
    cost = -least;
    for (size_t at = first; at < end; at++)
        mass += exp((cost += cost_before(values, at - 1, sides, variance)) / -2);
    /* The median of the likelihood is off by fewer places, on average, than its peak. */
    struct pk_place place = {.clarity =
                                 fabs(pk_segment_at(&sides[1], cut) - pk_segment_at(&sides[0], cut)) / sqrt(variance)};
    cost = -least;
    for (size_t at = first; at < end; at++) {
        passed += exp((cost += cost_before(values, at - 1, sides, variance)) / -2);
        bool is_median = !place.likeliest && passed >= mass / 2;
        if (is_median)
            place.likeliest = at;
        if (is_median || cost <= PLACE_SLACK) {
            place.earliest = place.earliest ? place.earliest : at;
            place.latest = at;
        }
    }
    return place;
}

struct pk_place pk_place_near(const double *values, size_t count, size_t guess, double *scratch) {
    struct pk_segment sides[2] = {{0, guess, .mean = median_of_copy(values, guess, scratch)},
                                  {guess, count, .mean = median_of_copy(values + guess, count - guess, scratch)}};
    double step = sides[1].mean - sides[0].mean;
    if (step == 0)
        return (struct pk_place){guess, 1, count - 1, 0};
    /* One side may be all zeros, and says nothing of the other's noise. */
    double variance = step * step * 1e-6;
    for (int side = 0; side < 2; side++) {
        for (size_t i = sides[side].first; i < sides[side].end; i++)
            scratch[i - sides[side].first] = fabs(values[i] - sides[side].mean);
        variance = fmax(variance, robust_square(scratch, sides[side].end - sides[side].first, PLACE_REACH));
    }
    return pk_place_between(values, sides, variance);
}
