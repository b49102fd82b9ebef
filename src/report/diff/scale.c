#include "report/diff/scale.h"

#include <math.h>

static const struct pk_note_kind only_shares = {"diff.shares", PK_NOTE_CAUTION,
                                                .wording = "Only shares are compared: '{}' was scaled by {} to the "
                                                           "total of '{}'. When one share falls, all the others rise."};
static const struct pk_note_kind per_work = {"diff.per-work", PK_NOTE_HINT,
                                             .wording = "Amounts are per unit of work: '{}' did {} and '{}' did {}."};
static const struct pk_note_kind per_second = {"diff.per-second", PK_NOTE_HINT,
                                               .wording = "Amounts are per second of each profile's duration."};

/* `factors` is by repeat, or NULL to use `common` for all. */
static bool multiply(struct pk_diff_pair *pair, int side, const double *factors, double common, struct pk_error *err) {
    struct pk_selection *selection = &pair->sides[side];
    pk_weight sum = 0, magnitude = 0;
    struct pk_noise noise = PK_NO_NOISE;
    for (size_t i = 0; i < selection->items.count; i++) {
        struct pk_item *item = &selection->items.items[i];
        double factor = factors ? factors[pair->repeats[side][item->sample.profile]] : common;
        if (factor != 1)
            item->weight = pk_weight_of_real(pk_weight_real(item->weight) * factor);
        item->noise.variance *= factor * factor;
        sum += item->weight;
        magnitude += pk_weight_abs(item->weight);
        if (magnitude > PK_WEIGHT_MAX)
            return pk_fail(err, PK_E_LIMIT, "the weights of '%s' do not fit in 64 bits once they are scaled",
                           pk_diff_pair_name(pair, side));
        pk_noise_add(&noise, item->noise);
    }
    pk_weight total = pk_selection_mean(selection, sum);
    double overall = !factors ? common : selection->total ? (double)total / (double)selection->total : factors[0];
    selection->unfiltered_total = selection->unfiltered_total == selection->total
                                      ? total
                                      : pk_weight_of_real(pk_weight_real(selection->unfiltered_total) * overall);
    selection->total = total;
    for (size_t i = 0; i < selection->calls.list.count; i++) {
        pk_weight *weight = &selection->calls.list.items[i].weight;
        *weight = overall == 1 ? *weight : pk_weight_of_real(pk_weight_real(*weight) * overall);
    }
    selection->clock.variance *= overall * overall;
    selection->clock.tick_variance *= overall * overall;
    if (selection->is_total_counted)
        noise.variance = 0;
    selection->noise = pk_selection_shown_noise(selection, pk_selection_mean_noise(selection, noise));
    pair->scale[side] *= overall;
    return true;
}

bool pk_diff_scale_side(struct pk_diff_pair *pair, int side, double factor, struct pk_error *err) {
    return multiply(pair, side, NULL, factor, err);
}

/* Each repeat is scaled by itself, so that repeats differ only in their shares. */
static bool normalize_side(struct pk_diff_pair *pair, int side, pk_weight target, struct pk_error *err) {
    struct pk_selection *selection = &pair->sides[side];
    double *factors;
    if (!pk_array_new(factors, selection->divisor, err))
        return false;
    for (size_t i = 0; i < selection->items.count; i++) {
        const struct pk_item *item = &selection->items.items[i];
        factors[pair->repeats[side][item->sample.profile]] += pk_weight_real(item->weight);
    }
    bool ok = true;
    for (uint32_t i = 0; ok && i < selection->divisor; i++) {
        if (factors[i] > 0 && target > 0)
            factors[i] =
                selection->divisor == 1 && target == selection->total ? 1 : pk_weight_real(target) / factors[i];
        else
            ok = pk_fail(err, PK_E_USAGE, "--normalize compares shares, and a profile of '%s' has no %s to share out",
                         pk_diff_pair_name(pair, side), selection->measure);
    }
    ok = ok && multiply(pair, side, factors, 0, err);
    selection->total = target; /* free of the items' rounding */
    free(factors);
    return ok;
}

static bool normalize(struct pk_diff_pair *pair, struct pk_error *err) {
    pk_weight target = pair->sides[PK_SIDE_BASE].total;
    return normalize_side(pair, PK_SIDE_BASE, target, err) && normalize_side(pair, PK_SIDE_NEW, target, err) &&
           pk_notes_put(&pair->notes, &only_shares,
                        PK_NOTE_VALUES(PK_STRING(pk_diff_pair_name(pair, PK_SIDE_NEW)),
                                       PK_REAL(pair->scale[PK_SIDE_NEW]),
                                       PK_STRING(pk_diff_pair_name(pair, PK_SIDE_BASE))),
                        err);
}

/* Adds to `seconds`, by repeat, the time that the selected profiles cover within the window. */
static bool add_seconds(const struct pk_diff_pair *pair, int side, const struct pk_query *query, double *seconds,
                        struct pk_error *err) {
    const struct pk_selection *selection = &pair->sides[side];
    const struct pk_run *run = selection->run;
    const char *end = query->to ? query->to : query->at;
    pk_weight from = 0, to = PK_WEIGHT_MAX;
    if (end && strcmp(end, "peak") == 0)
        return pk_fail(err, PK_E_USAGE, "--per=second needs a span of time, and the peak is a moment; leave one out");
    if ((query->from && !pk_parse_amount(query->from, PK_UNIT_NS, &from, err)) ||
        (end && !pk_parse_amount(end, PK_UNIT_NS, &to, err)))
        return false;
    size_t shown = selection->items.count ? selection->items.items[0].sample.profile : run->profiles.count - 1;
    for (size_t i = 0; i < run->profiles.count; i++) {
        const struct pk_profile *profile = &run->profiles.items[i];
        if (run->kind == PK_RUN_SERIES ? i != shown : !(profile->measures & selection->stored_measures))
            continue;
        double span_ns = fmin((double)profile->duration_ns, pk_weight_real(to)) - pk_weight_real(from);
        if (span_ns <= 0)
            return pk_fail(err, PK_E_USAGE, "--per=second: %s %s; give the seconds of each side, as in --per=30,60",
                           pk_run_text(run, profile->source),
                           profile->duration_ns > 0 ? "ends before the window" : "does not say how long it ran");
        seconds[pair->repeats[side][i]] += span_ns / 1e9;
    }
    return true;
}

static bool divide_by_seconds(struct pk_diff_pair *pair, int side, const struct pk_query *query, struct pk_error *err) {
    double *factors = NULL;
    bool ok = pk_array_new(factors, pair->sides[side].divisor, err) && add_seconds(pair, side, query, factors, err);
    for (uint32_t i = 0; ok && i < pair->sides[side].divisor; i++)
        factors[i] = 1 / factors[i];
    ok = ok && multiply(pair, side, factors, 0, err);
    free(factors);
    return ok;
}

static bool divide_by_work(struct pk_diff_pair *pair, struct pk_error *err) {
    struct pk_text rest = pk_text_of(pair->options.per);
    pk_weight base = 0, new = 0;
    if (!pk_weight_take(&rest, &base) || !pk_text_take(&rest, ",") || !pk_weight_take(&rest, &new) || rest.length ||
        base <= 0 || new <= 0)
        return pk_fail(
            err, PK_E_USAGE,
            "--per: '%s' is neither 'second' nor the work that the base and the new run did, as in 1000,1500",
            pair->options.per);
    struct pk_amount work[] = {pk_format_amount(base, PK_UNIT_COUNT), pk_format_amount(new, PK_UNIT_COUNT)};
    pair->per = " per unit of work";
    return pk_diff_scale_side(pair, PK_SIDE_BASE, 1 / pk_weight_real(base), err) &&
           pk_diff_scale_side(pair, PK_SIDE_NEW, 1 / pk_weight_real(new), err) &&
           pk_notes_put(&pair->notes, &per_work,
                        PK_NOTE_VALUES(PK_STRING(pk_diff_pair_name(pair, PK_SIDE_BASE)), PK_STRING(work[0].text),
                                       PK_STRING(pk_diff_pair_name(pair, PK_SIDE_NEW)), PK_STRING(work[1].text)),
                        err);
}

bool pk_diff_scale(struct pk_diff_pair *pair, const struct pk_query *query, struct pk_error *err) {
    const struct pk_diff_options *options = &pair->options;
    if (options->normalize && options->per)
        return pk_fail(err, PK_E_USAGE, "--normalize and --per are two ways to scale the runs; give one of them");
    if (options->normalize)
        return normalize(pair, err);
    if (!options->per)
        return true;
    if (strcmp(options->per, "second") != 0)
        return divide_by_work(pair, err);
    pair->per = " per second";
    return divide_by_seconds(pair, PK_SIDE_BASE, query, err) && divide_by_seconds(pair, PK_SIDE_NEW, query, err) &&
           pk_notes_put(&pair->notes, &per_second, NULL, err);
}
