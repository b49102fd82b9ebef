#include "render/text/trend_words.h"

#include <math.h>
#include <stdio.h>

struct pk_amount pk_trend_share(double amount, double base, const char *unit) {
    double percent = 100 * amount / fabs(base);
    if (!(fabs(percent) < 1e5) || (amount != 0 && fabs(percent) < 0.005))
        return pk_format_change(pk_weight_of_real(amount), unit);
    struct pk_amount share;
    snprintf(share.text, sizeof share.text, "%+.*f%%", amount != 0 && fabs(percent) < 0.095 ? 2 : 1, percent);
    return share;
}

const char *pk_change_cause(const struct pk_change *change) {
    return change->is_uniform || !change->row_count ? NULL : change->under ? change->under : change->rows[0].name;
}

bool pk_change_is_among_largest(const struct pk_trend *trend, const struct pk_change *change, size_t most) {
    size_t larger = 0;
    pk_weight size = pk_weight_abs(pk_change_delta(change));
    for (const struct pk_change *other = trend->changes.items; other < trend->changes.items + trend->changes.count;
         other++)
        larger += pk_weight_abs(pk_change_delta(other)) + (other > change) > size;
    return larger < most;
}

void pk_trend_word_summary(struct pk_out *out, const struct pk_trend *trend) {
    const struct pk_points *points = &trend->points;
    size_t drifts = 0, count = points->items.count;
    for (size_t i = 0; i < trend->changes.count; i++)
        drifts += trend->changes.items[i].is_drift;
    size_t steps = trend->changes.count - drifts;
    pk_out_printf(out, "%s over %s run%s: ", points->measure,
                  pk_format_amount(pk_weight_of_unsigned(count), PK_UNIT_COUNT).text, count == 1 ? "" : "s");
    if (steps)
        pk_out_printf(out, "%zu lasting change%s%s.", steps, steps == 1 ? "" : "s", drifts ? ", and drift" : "");
    else
        pk_out_string(out, drifts                     ? "drift, and no step."
                           : isnan(trend->detectable) ? "too few to tell."
                                                      : "no lasting change.");
    double level = points->items.items[count - 1].level;
    if (trend->is_exact)
        pk_out_string(out, " The figures are exact.");
    else if (level != 0 && trend->spread > 1e-4 * fabs(level))
        pk_out_printf(out, " Runs vary by %s (standard deviation).",
                      pk_trend_share(trend->spread, level, points->unit).text + 1);
}

static void word_size(struct pk_out *out, const struct pk_trend *trend, const struct pk_change *change) {
    const char *unit = trend->points.unit;
    double base = pk_weight_real(change->before);
    pk_out_string(out, pk_trend_share(pk_weight_real(pk_change_delta(change)), base, unit).text);
    if (change->interval.high > change->interval.low)
        pk_out_printf(out, " (%s to %s)", pk_trend_share(change->interval.low, base, unit).text,
                      pk_trend_share(change->interval.high, base, unit).text);
    pk_out_printf(out, ", from %s to %s.", pk_format_amount(change->before, unit).text,
                  pk_format_amount(change->after, unit).text);
}

static void word_cause(struct pk_out *out, const struct pk_trend *trend, const struct pk_change *change) {
    if (change->is_uniform)
        pk_out_printf(out, " Everything changed in proportion, as when the %s changes.",
                      pk_points_are_steady(&trend->points) ? "workload" : "machine or the workload");
    else if (change->under)
        pk_out_printf(out, " Most of it is under %s.", change->under);
}

void pk_trend_word_change(struct pk_out *out, const struct pk_trend *trend, const struct pk_change *change) {
    const struct pk_point *points = trend->points.items.items;
    const char *earliest = points[change->earliest].label, *latest = points[change->latest].label;
    bool rose = pk_change_verdict(change) == PK_REGRESSED;
    if (change->is_drift)
        pk_out_printf(out, "Drift %s from %s to %s: ", rose ? "up" : "down", earliest, latest);
    else if (change->earliest == change->latest)
        pk_out_printf(out, "%s at %s: ", rose ? "Regressed" : "Improved", latest);
    else
        pk_out_printf(out, "%s in one of the %zu runs from %s to %s, most likely %s: ", rose ? "Regressed" : "Improved",
                      change->latest - change->earliest + 1, earliest, latest, points[change->at].label);
    word_size(out, trend, change);
    word_cause(out, trend, change);
}

void pk_trend_word_gate(struct pk_out *out, const struct pk_trend *trend) {
    const struct pk_change *last = &trend->last;
    const char *label = trend->points.items.items[last->at].label;
    size_t stretch = last->latest - last->earliest + 1;
    if (!last->at) {
        pk_out_printf(out, "Undecided: there is no earlier run to hold %s against.", label);
        return;
    }
    pk_out_printf(out,
                  trend->gate == PK_GATE_PASSED   ? "Passed: %s is within the limit of %s."
                  : trend->gate == PK_GATE_FAILED ? "Failed: %s is over the limit of %s."
                                                  : "Undecided: %s may be over the limit of %s.",
                  label, trend->fail_over);
    if (stretch == 1)
        pk_out_string(out, " Against the run before: ");
    else
        pk_out_printf(out, " Against the %zu runs before: ", stretch);
    word_size(out, trend, last);
    word_cause(out, trend, last);
}

void pk_trend_word_pending(struct pk_out *out, const struct pk_trend *trend) {
    const struct pk_point *last = &trend->points.items.items[trend->points.items.count - 1];
    struct pk_amount share = pk_trend_share(pk_weight_real(last->total) - last->level, last->level, trend->points.unit);
    if (trend->pending == 1)
        pk_out_printf(out, "The last run, %s, stands out at %s.", last->label, share.text);
    else
        pk_out_printf(out, "The last %zu runs, from %s on, stand out, the latest at %s.", trend->pending,
                      (last + 1 - trend->pending)->label, share.text);
    pk_out_string(out, " It is too early to say whether that lasts.");
}
