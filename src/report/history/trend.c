#include "report/history/trend.h"

#include "report/history/exact.h"
#include "report/history/noisy.h"
#include "report/history/order.h"
#include "report/stats/student.h"

#include <math.h>
#include <stdio.h>

enum { DEFAULT_PERCENT = 5 };

#define USE_COMPARE "`profkit compare` runs two builds in turn until it can tell."

static const struct pk_note_kind too_noisy = {
    "history.noisy", PK_NOTE_SERIOUS,
    .wording = "The noise is too great to see a change of {}: one under {} would often be missed. " USE_COMPARE};
static const struct pk_note_kind too_few = {
    "history.few", PK_NOTE_SERIOUS,
    .wording = "{count} run{s} cannot show a lasting change, which takes at least {}. " USE_COMPARE};
static const struct pk_note_kind undecided = {
    "history.undecided", PK_NOTE_SERIOUS,
    .wording = "The noise is too great to tell from one run whether it is over the limit. " USE_COMPARE};
static const struct pk_note_kind wavering = {
    "history.wavers", PK_NOTE_HINT,
    .wording = "Each figure is exact, but they vary from run to run, so only lasting changes are reported."};
static const struct pk_note_kind drifting = {"history.drift", PK_NOTE_HINT,
                                             .wording = "There is drift from {} to {}: no single run accounts for it."};

static bool decide_exact(struct pk_trend *trend, struct pk_error *err) {
    const struct pk_points *points = &trend->points;
    bool varies = pk_exact_wavers(points);
    trend->is_exact = !points->is_estimated && (trend->assume || pk_points_are_steady(points));
    for (size_t i = 0; i < points->items.count; i++) {
        enum pk_accuracy accuracy = points->items.items[i].accuracy;
        trend->is_exact &= accuracy == PK_EXACT || (accuracy == PK_UNKNOWN && trend->assume);
        varies |= points->items.items[i].repeat_variance > 0;
    }
    if (!trend->is_exact || !varies)
        return true;
    trend->is_exact = false;
    return pk_notes_put(&trend->points.notes, &wavering, NULL, err);
}

/* One run cannot know how much runs vary. Its repeats do, or else the history. */
static void set_bands(struct pk_trend *trend) {
    struct pk_point *points = trend->points.items.items;
    double latest = points[trend->points.items.count - 1].level, normal = pk_student_critical(PK_DIFF_ALPHA, INFINITY);
    for (struct pk_point *point = points; point < points + trend->points.items.count; point++) {
        double total = pk_weight_real(point->total), margin = NAN;
        double spread = trend->spread * (latest > 0 && point->level > 0 ? point->level / latest : 1);
        if (point->repeats > 1)
            margin = fmax(pk_student_critical(PK_DIFF_ALPHA, point->repeats - 1) * sqrt(point->repeat_variance),
                          normal * sqrt(point->least_variance));
        else if (!isnan(spread))
            margin = normal * fmax(spread, sqrt(point->least_variance));
        else if (point->noise.variance > 0)
            margin = pk_noise_margin(point->noise);
        point->band = (struct pk_interval){total >= 0 && margin > total ? 0 : total - margin, total + margin};
        if (point->unseen > 0)
            point->band = (struct pk_interval){0, fmax(margin, point->unseen)};
    }
}

static bool read_limit(struct pk_trend *trend, pk_weight base, struct pk_error *err) {
    pk_weight percent = pk_weight_of(DEFAULT_PERCENT);
    struct pk_text rest = pk_text_of(trend->fail_over ? trend->fail_over : "");
    if (trend->fail_over && (!pk_weight_take(&rest, &percent) || percent < 0 || !pk_text_is(pk_text_trim(rest), "%")))
        return pk_parse_amount(trend->fail_over, trend->points.unit, &trend->limit, err) ||
               pk_wrap(err, "--fail-over takes a percentage such as 5%%, or an amount of %s", trend->points.measure);
    if (trend->fail_over && trend->points.is_all_filtered_out)
        return pk_fail(err, PK_E_USAGE,
                       "no stack of any run passes the filters, so --fail-over=%s is a share of nothing. Check the "
                       "filters, or give the limit as an amount",
                       trend->fail_over);
    if (__builtin_mul_overflow(pk_weight_abs(base), percent, &trend->limit) ||
        (trend->limit /= pk_weight_of(100)) > PK_WEIGHT_MAX)
        trend->limit = PK_WEIGHT_MAX;
    return true;
}

static bool judge_last(struct pk_pool *pool, struct pk_error *err) {
    struct pk_trend *trend = pool->trend;
    struct pk_change *last = &trend->last;
    size_t count = trend->points.items.count;
    struct pk_span sides[2] = {{0}, {count - 1, count}};
    trend->gate = PK_GATE_UNDECIDED;
    if (count == 1)
        return read_limit(trend, trend->points.items.items[0].total, err);
    if (trend->is_exact)
        pk_exact_judge_last(trend, &sides[0]);
    if ((!trend->is_exact && !pk_noisy_judge_last(trend, &sides[0], err)) || !read_limit(trend, last->before, err))
        return false;
    /* An estimate errs alike in every run, so the history does not show how far. */
    if (trend->points.is_estimated) {
        last->interval = (struct pk_interval){NAN, NAN};
        return true;
    }
    double limit = pk_weight_real(trend->limit);
    if (last->interval.high <= limit) {
        trend->gate = PK_GATE_PASSED;
        return true;
    }
    if (last->interval.low > limit)
        trend->gate = PK_GATE_FAILED;
    else if (!pk_notes_put(&trend->points.notes, &undecided, NULL, err))
        return false;
    return !(last->interval.low > 0) || pk_pool_explain(pool, sides, 1, last, err);
}

static struct pk_amount as_share(double amount, double level, const char *unit) {
    if (level == 0)
        return pk_format_amount(pk_weight_of_real(amount), unit);
    struct pk_amount share;
    snprintf(share.text, sizeof share.text, "%.3g%%", fmin(round(1000 * amount / fabs(level)) / 10, 999));
    return share;
}

static bool add_notes(struct pk_trend *trend, struct pk_error *err) {
    struct pk_points *points = &trend->points;
    const struct pk_point *items = points->items.items;
    for (size_t i = 0; i < trend->changes.count; i++) {
        const struct pk_change *change = &trend->changes.items[i];
        if (change->is_drift &&
            !pk_notes_put(
                &points->notes, &drifting,
                PK_NOTE_VALUES(PK_STRING(items[change->earliest].label), PK_STRING(items[change->latest].label)), err))
            return false;
    }
    if (trend->gate == PK_GATE_UNDECIDED)
        return true;
    if (isnan(trend->detectable))
        return pk_notes_put(&points->notes, &too_few,
                            PK_NOTE_VALUES(PK_INT(points->items.count), PK_INT(2 * PK_LASTING_POINTS_AT_END)), err);
    double level = items[points->items.count - 1].level, limit = pk_weight_real(trend->limit);
    struct pk_amount asked = as_share(limit, trend->gate ? pk_weight_real(trend->last.before) : level, points->unit),
                     seen = as_share(trend->detectable, level, points->unit);
    return trend->detectable <= limit || points->is_all_filtered_out ||
           pk_notes_put(&points->notes, &too_noisy, PK_NOTE_VALUES(PK_STRING(asked.text), PK_STRING(seen.text)), err);
}

bool pk_trend_build(struct pk_trend *trend, struct pk_listing *listing, struct pk_error *err) {
    struct pk_points *points = &trend->points;
    struct pk_pool pool = {.trend = trend};
    points->listing = listing;
    bool ok = (!trend->order || pk_history_sort(listing, trend->order, &points->notes, err)) &&
              pk_points_read(points, err) && pk_history_label(trend, err) && decide_exact(trend, err) &&
              (trend->is_exact ? pk_exact_find_changes(&pool, err) : pk_noisy_find_changes(&pool, err)) &&
              (trend->fail_over
                   ? judge_last(&pool, err)
                   : read_limit(trend, pk_weight_of_real(points->items.items[points->items.count - 1].level), err)) &&
              add_notes(trend, err);
    if (ok)
        set_bands(trend);
    pk_pool_fini(&pool);
    return ok;
}

void pk_trend_fini(struct pk_trend *trend) {
    pk_points_fini(&trend->points);
    pk_vec_free(&trend->changes);
    pk_strtab_fini(&trend->names);
}
