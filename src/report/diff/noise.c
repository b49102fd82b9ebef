#include "report/diff/noise.h"

#include "base/containers/map.h"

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

/* The items of one side, repeat by repeat. */
struct item_order {
    size_t *ends;      /* by repeat: where its part of `indexes` ends */
    uint32_t *indexes; /* NULL if there is only one repeat */
};

static bool order_items(const struct pk_diff_pair *pair, int side, struct item_order *order, struct pk_error *err) {
    const struct pk_selection *selection = &pair->sides[side];
    if (!pk_array_new(order->ends, (size_t)selection->divisor + 1, err))
        return false;
    order->ends[0] = selection->divisor == 1 ? selection->items.count : 0;
    if (selection->divisor == 1)
        return true;
    if (!pk_array_new(order->indexes, selection->items.count, err))
        return false;
    for (size_t i = 0; i < selection->items.count; i++)
        order->ends[pair->repeats[side][selection->items.items[i].sample.profile] + 1]++;
    for (uint32_t repeat = 1; repeat < selection->divisor; repeat++)
        order->ends[repeat] += order->ends[repeat - 1];
    for (size_t i = 0; i < selection->items.count; i++)
        order->indexes[order->ends[pair->repeats[side][selection->items.items[i].sample.profile]]++] = (uint32_t)i;
    return true;
}

/* One repeat's weights. Among many repeats each has few of the cells, so only those that it touches are visited. */
struct repeat_sums {
    pk_weight (*sums)[2];
    uint64_t *touched; /* a bit for each cell */
    uint32_t *tallied; /* by cell: the repeats that its tally has */
};

static void add_to_cell(const struct repeat_sums *all, size_t cell, int side, pk_weight weight) {
    all->sums[cell][side] += weight;
    all->touched[cell / 64] |= (uint64_t)1 << cell % 64;
}

/* Goes down the cells, so that children come before their parent, and leaves all of them empty. */
static void tally_repeat(const struct repeat_sums *all, const struct pk_noise_model *model, uint32_t repeat,
                         const uint32_t *parents, struct pk_diff_tally *tallies, size_t count) {
    for (size_t word = count / 64 + 1; word-- > 0;) {
        while (all->touched[word]) {
            size_t cell = word * 64 + 63 - (size_t)__builtin_clzll(all->touched[word]);
            all->touched[word] ^= (uint64_t)1 << cell % 64;
            double values[2] = {pk_weight_real(all->sums[cell][0]), pk_weight_real(all->sums[cell][1])};
            pk_diff_tally_add_zeros(&tallies[cell], model, all->tallied[cell], repeat);
            pk_diff_tally_add(&tallies[cell], model, repeat, values);
            all->tallied[cell] = repeat + 1;
            for (int side = 0; side < 2; side++) {
                if (parents && cell)
                    add_to_cell(all, parents[cell], side, all->sums[cell][side]);
                all->sums[cell][side] = 0;
            }
        }
    }
}

bool pk_diff_tally_items(const struct pk_diff_pair *pair, uint32_t *const *cells, const uint32_t *parents,
                         struct pk_diff_tally *tallies, size_t count, struct pk_error *err) {
    struct item_order orders[2] = {{0}};
    struct repeat_sums all = {0};
    bool ok = order_items(pair, 0, &orders[0], err) && order_items(pair, 1, &orders[1], err) &&
              pk_array_new(all.sums, count, err) && pk_array_new(all.touched, count / 64 + 1, err) &&
              pk_array_new(all.tallied, count, err);
    const uint32_t *repeats = pair->model.repeats;
    for (uint32_t repeat = 0; ok && (repeat < repeats[0] || repeat < repeats[1]); repeat++) {
        for (int side = 0; side < 2; side++) {
            const struct item_order *order = &orders[side];
            if (repeat >= repeats[side])
                continue;
            for (size_t at = repeat ? order->ends[repeat - 1] : 0; at < order->ends[repeat]; at++) {
                size_t index = order->indexes ? order->indexes[at] : at, cell = cells ? cells[side][index] : 0;
                const struct pk_item *item = &pair->sides[side].items.items[index];
                add_to_cell(&all, cell, side, item->weight);
                tallies[cell].sampling[side] += item->noise.variance / repeats[side] / repeats[side];
            }
        }
        tally_repeat(&all, &pair->model, repeat, parents, tallies, count);
    }
    for (size_t cell = 0; ok && cell < count; cell++)
        pk_diff_tally_add_zeros(&tallies[cell], &pair->model, all.tallied[cell], UINT32_MAX);
    for (int side = 0; side < 2; side++) {
        for (size_t cell = count; ok && parents && cell-- > 1;)
            tallies[parents[cell]].sampling[side] += tallies[cell].sampling[side];
        free(orders[side].ends);
        free(orders[side].indexes);
    }
    free(all.sums);
    free(all.touched);
    free(all.tallied);
    return ok;
}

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
    if (selection->accuracy == PK_SAMPLED && selection->total && !selection->noise.observations)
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
        bool told_exact = pair->options.assume && strcmp(pair->options.assume, "exact") == 0;
        pair->told_exact |= told_exact && pair->sides[side].accuracy == PK_UNKNOWN;
        assume_accuracy(&pair->sides[side], pair->options.assume);
    }
    return number_repeats(pair, 0, err) && number_repeats(pair, 1, err);
}

/* Whether the sides took turns: both Nth repeats began before either of the next. Drift then hit a pair alike. */
static bool took_turns(const struct pk_diff_pair *pair) {
    size_t count = pair->model.repeats[0];
    for (int side = 0; side < 2; side++)
        if (count < 2 || pair->model.repeats[side] != count || pair->sides[side].run->profiles.count != count)
            return false;
    int64_t latest = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t a = pair->sides[0].run->profiles.items[i].start_ns, b = pair->sides[1].run->profiles.items[i].start_ns;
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

/* The weight of one sample, for a selection that has none itself: the heap's sampling interval if the run states it,
 * or else what the measures in the same unit show. */
static double run_quantum(const struct pk_selection *selection) {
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
        for (size_t i = 0; i < selection->items.count; i++)
            magnitude += pk_weight_abs(selection->items.items[i].weight);
        if (magnitude)
            model->quantum[side] = selection->noise.variance * selection->divisor / pk_weight_real(magnitude);
        else if (selection->accuracy != PK_EXACT)
            model->quantum[side] = run_quantum(selection) * pair->scale[side] / selection->divisor;
    }
    for (int side = 0; side < 2; side++)
        if (pair->sides[side].accuracy != PK_EXACT && !pair->sides[side].total && model->quantum[side] == 0)
            model->quantum[side] = model->quantum[!side] * model->repeats[!side] / model->repeats[side];
}

/* profkit's own sampler ticks on each thread's CPU clock and counts the ticks that the kernel merges, so a thread's
 * samples add up to its time, give or take one sample. Other profilers may drop ticks, and are not trusted so far. */
static bool find_clock(struct pk_diff_pair *pair, int side, struct pk_error *err) {
    const struct pk_selection *selection = &pair->sides[side];
    const struct pk_run *run = selection->run;
    if (selection->type->clock != PK_TIMES_CPU || !selection->noise.observations)
        return true;
    for (size_t i = 0; i < run->profiles.count; i++)
        if (strcmp(pk_run_text(run, run->profiles.items[i].format), "pkp") != 0)
            return true;
    struct pk_map threads = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < selection->items.count; i++) {
        struct pk_sample sample = selection->items.items[i].sample;
        ok = pk_map_set(&threads, pk_pair(sample.profile, sample.labels), 1, err);
    }
    pair->model.clocked[side] = pk_weight_real(selection->unfiltered_total);
    pair->model.clocked_variance[side] = (double)threads.count * pow(pair->model.quantum[side], 2);
    pk_map_fini(&threads);
    return ok;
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

bool pk_diff_noise_model(struct pk_diff_pair *pair, struct pk_error *err) {
    struct pk_noise_model *model = &pair->model;
    model->paired = took_turns(pair);
    find_quanta(pair);
    /* The floor that was given to unknown weights is no margin of error to show. */
    for (int side = 0; side < 2; side++)
        if (pair->sides[side].accuracy == PK_UNKNOWN)
            pair->sides[side].noise = PK_NO_NOISE;
    if (!find_clock(pair, 0, err) || !find_clock(pair, 1, err))
        return false;
    bool sampled = pair->sides[0].accuracy != PK_EXACT || pair->sides[1].accuracy != PK_EXACT;
    if (sampled && !pair->sides[0].total && !pair->sides[1].total && model->quantum[0] + model->quantum[1] == 0) {
        model->unknown = true;
        return pk_notes_put(&pair->notes, &no_samples, NULL, err);
    }
    if (model->repeats[0] == 1 && model->repeats[1] == 1)
        return do_without_repeats(pair, err);
    return (model->repeats[0] > 1 && model->repeats[1] > 1) || borrow_spread(pair, err);
}
