#include "report/history/noisy.h"

#include "report/stats/student.h"

#include <math.h>

/* The runs that are read for one side of all the changes together, and at least for each. */
enum { POOLED_RUNS = 32, LEAST_POOLED_RUNS = 6 };
/* With less, the history says too little of its own noise. */
enum { LEAST_FREEDOM = 2 };

/* The normal quantile for succeeding four times in five. */
#define POWER 0.84

/* Noise grows with the total, so totals are fitted by their logarithms wherever they all have one. */
struct series {
    bool is_logarithmic;
    double *values;
    struct pk_fit fit;
};

static double amount_of(const struct series *series, double value) {
    return series->is_logarithmic ? exp(value) : value;
}

/* What an error of 1 in a value is, at this amount. */
static double lever(const struct series *series, double amount) {
    return series->is_logarithmic ? amount : 1;
}

static bool fit_series(const struct pk_points *points, size_t count, struct series *series, struct pk_error *err) {
    if (!pk_array_new(series->values, count, err))
        return false;
    series->is_logarithmic = true;
    for (size_t i = 0; i < points->items.count; i++)
        series->is_logarithmic &= points->items.items[i].total > 0;
    double largest = 1e-9;
    for (size_t i = 0; i < count; i++) {
        double total = pk_weight_real(points->items.items[i].total);
        series->values[i] = points->items.items[i].least_variance / pow(lever(series, total), 2);
        largest = fmax(largest, fabs(total));
    }
    /* Equal totals must not let rounding pass for a change. */
    double rounding = 1e-5 * largest / lever(series, largest);
    series->fit = (struct pk_fit){series->values, count,
                                  .least_variance = fmax(pk_median(series->values, count), rounding * rounding)};
    for (size_t i = 0; i < count; i++) {
        double total = pk_weight_real(points->items.items[i].total);
        series->values[i] = series->is_logarithmic ? log(total) : total;
    }
    return pk_fit_build(&series->fit, err);
}

static void series_fini(struct series *series) {
    free(series->values);
    pk_fit_fini(&series->fit);
}

/* A level is the plain mean of its totals. */
static double level_at(const struct pk_trend *trend, const struct series *series, const struct pk_segment *segment,
                       size_t index) {
    pk_weight sum = 0;
    int64_t count = 0;
    for (size_t i = segment->first; !segment->slopes && i < segment->end; i++) {
        sum += series->fit.is_outlier[i] ? 0 : trend->points.items.items[i].total;
        count += !series->fit.is_outlier[i];
    }
    return count ? pk_weight_real(sum / count) : amount_of(series, pk_segment_at(segment, index));
}

static void set_size(struct pk_change *change, double before, double after, double margin) {
    change->before = pk_weight_of_real(before);
    change->after = pk_weight_of_real(after);
    change->interval = (struct pk_interval){after - before - margin, after - before + margin};
}

static double margin_of(const struct pk_fit *fit, double doubt) {
    return pk_student_critical(PK_DIFF_ALPHA, fit->freedom) * sqrt(fit->variance * fit->inflation * doubt);
}

static void size_step(const struct pk_trend *trend, const struct series *series, const struct pk_segment sides[2],
                      struct pk_change *change) {
    double levels[2], doubt = 0;
    for (size_t side = 0; side < 2; side++) {
        levels[side] = level_at(trend, series, &sides[side], sides[1].first - 1 + side);
        doubt += pk_segment_doubt(&sides[side], sides[1].first - 1 + side) * pow(lever(series, levels[side]), 2);
    }
    set_size(change, levels[0], levels[1], margin_of(&series->fit, doubt));
}

/* Where a slope begins or ends, two segments meet without a step. */
static bool is_step(const struct pk_fit *fit, const struct pk_segment sides[2]) {
    size_t at = sides[1].first;
    double doubt = pk_segment_doubt(&sides[0], at) + pk_segment_doubt(&sides[1], at);
    return (!sides[0].slopes && !sides[1].slopes) || fabs(pk_segment_at(&sides[1], at) - pk_segment_at(&sides[0], at)) >
                                                         fit->critical * sqrt(fit->variance * fit->inflation * doubt);
}

static void copy_outliers(struct pk_trend *trend, const struct pk_fit *fit) {
    for (size_t i = 0; i < fit->count; i++)
        trend->points.items.items[i].is_outlier = fit->is_outlier[i];
}

static size_t pool_width(const struct pk_fit *fit, size_t available) {
    size_t width = POOLED_RUNS / (fit->segments.count > 1 ? fit->segments.count - 1 : 1);
    width = width > LEAST_POOLED_RUNS ? width : LEAST_POOLED_RUNS;
    return width < available ? width : available;
}

static bool add_step(struct pk_pool *pool, struct series *series, size_t index, struct pk_error *err) {
    struct pk_fit *fit = &series->fit;
    const struct pk_segment *sides = &fit->segments.items[index - 1];
    struct pk_place place = pk_place_between(fit->values, sides, fit->variance);
    size_t at = place.likeliest;
    struct pk_span spans[2] = {{at - pool_width(fit, at - sides[0].first), at},
                               {at, at + pool_width(fit, sides[1].end - at)}};
    struct pk_change change = {0};
    pk_pool_forget(pool, spans[0].first);
    if (!pk_pool_explain(pool, spans, 1, &change, err) || !pk_pool_place(pool, spans, &change, &place, err))
        return false;
    pk_fit_move(fit, index, place.likeliest);
    copy_outliers(pool->trend, fit);
    spans[0].end = spans[1].first = change.at = place.likeliest;
    change.earliest = place.earliest;
    change.latest = place.latest;
    return pk_pool_explain(pool, spans, 1, &change, err) && pk_vec_push(&pool->trend->changes, change, err);
}

static bool add_drift(struct pk_pool *pool, const struct series *series, const struct pk_segment *segment,
                      struct pk_error *err) {
    size_t length = segment->end - segment->first, width = pool_width(&series->fit, (length + 2) / 3);
    struct pk_change change = {
        .is_drift = true, .at = segment->end - 1, .earliest = segment->first, .latest = segment->end - 1};
    double before = amount_of(series, pk_segment_at(segment, change.earliest)),
           after = amount_of(series, pk_segment_at(segment, change.latest));
    double doubt = pow((double)(length - 1) * lever(series, (before + after) / 2), 2) / segment->reach;
    set_size(&change, before, after, margin_of(&series->fit, doubt));
    struct pk_span spans[2] = {{segment->first, segment->first + width}, {segment->end - width, segment->end}};
    return pk_pool_explain(pool, spans, (double)(length - 1) / (double)(length - width), &change, err) &&
           pk_vec_push(&pool->trend->changes, change, err);
}

/* Placing a step moves points from one level to the next, so sizes come last. */
static void set_levels(struct pk_trend *trend, const struct series *series) {
    const struct pk_fit *fit = &series->fit;
    struct pk_point *points = trend->points.items.items;
    for (size_t s = 0; s < fit->segments.count; s++) {
        const struct pk_segment *segment = &fit->segments.items[s];
        for (size_t i = segment->first; i < segment->end; i++)
            points[i].level =
                segment->slopes || i == segment->first ? level_at(trend, series, segment, i) : points[i - 1].level;
        for (size_t c = 0; s && c < trend->changes.count; c++)
            if (!trend->changes.items[c].is_drift && trend->changes.items[c].at == segment->first)
                size_step(trend, series, segment - 1, &trend->changes.items[c]);
    }
    size_t last = fit->count - 1;
    while (trend->pending < last && points[last - trend->pending].is_outlier &&
           (pk_weight_real(points[last - trend->pending].total) > points[last].level) ==
               (pk_weight_real(points[last].total) > points[last].level))
        trend->pending++;
    double size = lever(series, points[last].level);
    trend->spread = fit->count > LEAST_FREEDOM ? sqrt(fit->variance) * size : NAN;
    trend->detectable = fit->count < 2 * (size_t)PK_LASTING_POINTS_AT_END
                            ? NAN
                            : (fit->critical + POWER) * trend->spread * sqrt(fit->inflation * 4 / (double)fit->count);
}

bool pk_noisy_find_changes(struct pk_pool *pool, struct pk_error *err) {
    struct pk_trend *trend = pool->trend;
    struct series series = {0};
    const struct pk_fit *fit = &series.fit;
    bool ok = fit_series(&trend->points, trend->points.items.count, &series, err);
    if (ok)
        copy_outliers(trend, fit);
    for (size_t s = 0; ok && s < fit->segments.count; s++) {
        const struct pk_segment *segment = &fit->segments.items[s];
        ok = (!s || !is_step(fit, segment - 1) || add_step(pool, &series, s, err)) &&
             (!segment->slopes || add_drift(pool, &series, segment, err));
    }
    if (ok)
        set_levels(trend, &series);
    series_fini(&series);
    return ok;
}

/* As in a diff of two runs: what its repeats show, or else what a busy machine does to a time. */
static double lone_margin(const struct pk_points *points, const struct pk_point *point) {
    if (point->repeats > 1)
        return pk_student_critical(PK_DIFF_ALPHA, point->repeats - 1) * sqrt(point->least_variance);
    if (point->accuracy == PK_UNKNOWN)
        return NAN;
    double assumed = pk_points_are_steady(points) ? 0 : PK_ASSUMED_SPREAD * pk_weight_real(point->total);
    return pk_student_critical(PK_DIFF_ALPHA, INFINITY) * sqrt(point->noise.variance + assumed * assumed);
}

bool pk_noisy_judge_last(struct pk_trend *trend, struct pk_span *stretch, struct pk_error *err) {
    const struct pk_points *points = &trend->points;
    size_t last = points->items.count - 1;
    const struct pk_point *point = &points->items.items[last];
    struct series series = {0};
    const struct pk_fit *fit = &series.fit;
    bool ok = fit_series(points, last, &series, err);
    if (ok) {
        const struct pk_segment *segment = &fit->segments.items[fit->segments.count - 1];
        double before = level_at(trend, &series, segment, last - 1), doubt = pk_segment_doubt(segment, last - 1);
        double variance = fit->variance * pow(lever(&series, before), 2);
        double margin = last > LEAST_FREEDOM
                            ? pk_student_critical(PK_DIFF_ALPHA, fit->freedom) *
                                  sqrt(fmax(variance, point->least_variance) + variance * fit->inflation * doubt)
                            : hypot(lone_margin(points, point), lone_margin(points, point - 1) * sqrt(doubt));
        trend->last = (struct pk_change){.at = last, .earliest = segment->first, .latest = last - 1};
        set_size(&trend->last, before, pk_weight_real(point->total), margin);
        if (point->unseen > 0)
            trend->last.interval.high = fmax(trend->last.interval.high, point->unseen - before);
        *stretch = (struct pk_span){last - pool_width(fit, segment->slopes ? 2 : last - segment->first), last};
    }
    series_fini(&series);
    return ok;
}
