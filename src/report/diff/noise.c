#include "report/diff/noise.h"

#include "report/diff/tally.h"

#include <math.h>

static const struct pk_note_kind borrowed_spread = {
    "diff.borrowed", PK_NOTE_CAUTION,
    .wording = "'{}' has no repeats, so it is taken to vary as much as those of '{}'."};
static const struct pk_note_kind summed_parts = {
    "diff.parts", PK_NOTE_SERIOUS,
    .wording = "The {} profiles of '{}' are summed. If they repeat the same work, import them with --as=repeats."};
static const struct pk_note_kind unknown_noise = {
    "diff.unknown", PK_NOTE_SERIOUS,
    .wording = "Nothing says how these weights were measured, so any difference may be noise. Import several profiles "
               "a side with --as=repeats, or give --assume=exact or --assume=counts."};
static const struct pk_note_kind assumed_spread = {
    "diff.assumed", PK_NOTE_CAUTION,
    .wording = "With one profile a side, the variation from run to run is unknown. It is assumed to be {}%, as on a "
               "busy machine; repeats would measure it."};
static const struct pk_note_kind no_samples = {
    "diff.no-samples", PK_NOTE_SERIOUS,
    .wording = "Neither run has any samples. Run for longer, or sample more often."};

static bool contributes(const struct pk_selection *selection, size_t profile) {
    return selection->run->profiles.items[profile].measures & selection->stored_measures;
}

static bool number_repeats(struct pk_diff_pair *pair, int side, struct pk_error *err) {
    const struct pk_selection *selection = &pair->sides[side];
    if (!pk_array_new(pair->repeats[side], selection->run->profiles.count, err))
        return false;
    uint32_t next = 0;
    for (size_t i = 0; i < selection->run->profiles.count && next < selection->divisor; i++)
        if (contributes(selection, i))
            pair->repeats[side][i] = next++;
    pair->model.repeats[side] = selection->divisor;
    return true;
}

static void assume_accuracy(struct pk_selection *selection, const char *assumption) {
    if (selection->accuracy == PK_SAMPLED && selection->total && !selection->noise.observations &&
        !selection->type->moment)
        selection->accuracy = PK_UNKNOWN;
    if (selection->accuracy != PK_UNKNOWN)
        return;
    if (assumption)
        selection->accuracy = strcmp(assumption, "exact") == 0 ? PK_EXACT : PK_SAMPLED;
    /* Even unasked, `samples` are taken to be no better than counts. That only ever widens an interval. */
    if (assumption ? selection->accuracy == PK_EXACT : !selection->type->counts_samples)
        return;
    struct pk_noise sum = PK_NO_NOISE;
    for (size_t i = 0; i < selection->items.count; i++) {
        struct pk_item *item = &selection->items.items[i];
        pk_weight count = pk_weight_abs(item->weight);
        item->noise = (struct pk_noise){(uint64_t)pk_weight_round(count), pk_weight_real(count)};
        pk_noise_add(&sum, item->noise);
    }
    selection->noise = pk_selection_mean_noise(selection, sum);
}

bool pk_diff_noise_prepare(struct pk_diff_pair *pair, struct pk_error *err) {
    for (int side = 0; side < 2; side++) {
        pair->sides[side].accuracy = pair->sides[side].total_accuracy;
        if (pair->sides[side].estimated == PK_ESTIMATED_TOTAL)
            continue;
        bool told_exact = pair->options.assume && strcmp(pair->options.assume, "exact") == 0;
        pair->told_exact |= told_exact && pair->sides[side].accuracy == PK_UNKNOWN;
        assume_accuracy(&pair->sides[side], pair->options.assume);
    }
    return number_repeats(pair, 0, err) && number_repeats(pair, 1, err);
}

static int64_t start_of(const struct pk_run *run, uint32_t profile) {
    int64_t launch_ns;
    return pk_run_property(run, profile, PK_PROPERTY_LAUNCH, &launch_ns) ? launch_ns
                                                                         : run->profiles.items[profile].start_ns;
}

/* Whether the sides took turns: both Nth repeats began before either of the next. Drift then hit a pair alike. */
static bool took_turns(const struct pk_diff_pair *pair) {
    size_t count = pair->model.repeats[0];
    for (int side = 0; side < 2; side++)
        if (count < 2 || pair->model.repeats[side] != count || pair->sides[side].run->profiles.count != count)
            return false;
    int64_t latest = 0;
    for (uint32_t i = 0; i < count; i++) {
        int64_t a = start_of(pair->sides[0].run, i), b = start_of(pair->sides[1].run, i);
        if (a <= latest || b <= latest)
            return false;
        latest = a > b ? a : b;
    }
    return true;
}

/* Whether a program that does the same work has the same figure every time, however busy the machine is. */
static bool is_steady(const struct pk_diff_pair *pair) {
    if (pair->options.per && strcmp(pair->options.per, "second") == 0)
        return false;
    return pair->sides[0].type->is_steady || strcmp(pair->sides[0].unit, PK_UNIT_BYTES) == 0 || pair->told_exact;
}

double pk_selection_quantum(const struct pk_selection *selection) {
    const struct pk_run *run = selection->run;
    int64_t interval;
    if (strcmp(selection->unit, PK_UNIT_BYTES) == 0 && pk_run_property(run, 0, "heap.interval", &interval))
        return fmax(0, (double)interval);
    double largest = 0;
    for (size_t i = 0; i < run->measures.count; i++) {
        const struct pk_measure *measure = &run->measures.items[i];
        if (!measure->magnitude || strcmp(pk_run_text(run, measure->unit), selection->unit) != 0)
            continue;
        double variance = 0;
        for (size_t sample = 0; sample < measure->noise.count; sample++)
            variance += measure->noise.items[sample].variance;
        largest = fmax(largest, variance / pk_weight_real(measure->magnitude));
    }
    return largest;
}

static void find_quanta(struct pk_diff_pair *pair) {
    struct pk_noise_model *model = &pair->model;
    for (int side = 0; side < 2; side++) {
        const struct pk_selection *selection = &pair->sides[side];
        pk_weight magnitude = 0;
        double variance = 0;
        for (size_t i = 0; i < selection->items.count; i++) {
            magnitude += pk_weight_abs(selection->items.items[i].weight);
            variance += selection->items.items[i].noise.variance;
        }
        if (magnitude)
            model->quantum[side] = variance / selection->divisor / pk_weight_real(magnitude);
        else if (selection->accuracy != PK_EXACT)
            model->quantum[side] = pk_selection_quantum(selection) * pair->scale[side] / selection->divisor;
    }
    for (int side = 0; side < 2; side++)
        if (pair->sides[side].accuracy != PK_EXACT && !pair->sides[side].total && model->quantum[side] == 0)
            model->quantum[side] = model->quantum[!side] * model->repeats[!side] / model->repeats[side];
}

static void take_clock(struct pk_diff_pair *pair, int side) {
    const struct pk_selection *selection = &pair->sides[side];
    if (!selection->clock.threads)
        return;
    pair->model.clocked[side] = pk_weight_real(selection->unfiltered_total);
    pair->model.clocked_variance[side] = (double)selection->clock.threads * pow(pair->model.quantum[side], 2);
}

static bool borrow_spread(struct pk_diff_pair *pair, struct pk_error *err) {
    struct pk_noise_model *model = &pair->model;
    int lender = model->repeats[1] > 1;
    struct pk_diff_tally total = {0};
    if (!pk_diff_tally_items(pair, NULL, NULL, &total, 1, err))
        return false;
    if (total.mean[lender] != 0)
        model->borrowed = sqrt(total.squares[lender] / (model->repeats[lender] - 1)) / fabs(total.mean[lender]);
    return pk_notes_put(
        &pair->notes, &borrowed_spread,
        PK_NOTE_VALUES(PK_STRING(pk_diff_pair_name(pair, !lender)), PK_STRING(pk_diff_pair_name(pair, lender))), err);
}

static bool do_without_repeats(struct pk_diff_pair *pair, struct pk_error *err) {
    struct pk_noise_model *model = &pair->model;
    for (int side = 0; side < 2; side++) {
        const struct pk_run *run = pair->sides[side].run;
        if (run->kind == PK_RUN_PARTS && run->profiles.count > 1 &&
            !pk_notes_put(&pair->notes, &summed_parts,
                          PK_NOTE_VALUES(PK_INT(run->profiles.count), PK_STRING(pk_diff_pair_name(pair, side))), err))
            return false;
    }
    if (pair->sides[0].accuracy == PK_UNKNOWN || pair->sides[1].accuracy == PK_UNKNOWN) {
        model->unknown = true;
        return pk_notes_put(&pair->notes, &unknown_noise, NULL, err);
    }
    if (is_steady(pair))
        return true;
    model->assumed = PK_ASSUMED_SPREAD;
    return pk_notes_put(&pair->notes, &assumed_spread, PK_NOTE_VALUES(PK_REAL(100 * PK_ASSUMED_SPREAD)), err);
}

static bool find_model(struct pk_diff_pair *pair, struct pk_error *err) {
    struct pk_noise_model *model = &pair->model;
    model->paired = took_turns(pair);
    pair->may_drift = !model->paired && !is_steady(pair) && (model->repeats[0] > 1 || model->repeats[1] > 1);
    find_quanta(pair);
    /* The floor that was given to unknown weights is no margin of error to show. */
    for (int side = 0; side < 2; side++)
        if (pair->sides[side].accuracy == PK_UNKNOWN)
            pair->sides[side].noise = PK_NO_NOISE;
    take_clock(pair, PK_SIDE_NEW);
    take_clock(pair, PK_SIDE_BASE);
    if (pk_diff_pair_estimates(pair, PK_ESTIMATED_TOTAL)) {
        model->unknown = true;
        return true;
    }
    bool sampled = pair->sides[0].accuracy != PK_EXACT || pair->sides[1].accuracy != PK_EXACT;
    if (sampled && !pair->sides[0].total && !pair->sides[1].total && model->quantum[0] + model->quantum[1] == 0) {
        model->unknown = true;
        return pk_notes_put(&pair->notes, &no_samples, NULL, err);
    }
    if (model->repeats[0] == 1 && model->repeats[1] == 1)
        return do_without_repeats(pair, err);
    return (model->repeats[0] > 1 && model->repeats[1] > 1) || borrow_spread(pair, err);
}

bool pk_diff_noise_model(struct pk_diff_pair *pair, struct pk_error *err) {
    if (!find_model(pair, err))
        return false;
    pair->is_total_known = !pair->model.unknown;
    /* An estimate errs alike in every repeat, so nothing shows how far. */
    pair->model.unknown |= pk_diff_pair_estimates(pair, PK_ESTIMATED_SELVES);
    return true;
}
