#include "report/diff/pair.h"

#include "report/diff/match.h"
#include "report/diff/noise.h"
#include "report/diff/scale.h"
#include "report/query/items.h"

#include <math.h>

static const struct pk_note_kind rates_differ = {
    "diff.rates", PK_NOTE_CAUTION,
    .wording = "The runs were sampled {} and {} times a second, so the counts of '{}' were scaled to the first rate. "
               "--by={} compares the time itself."};

static bool both_have(struct pk_run *const runs[2], const char *measure) {
    return measure && pk_run_offers(runs[0], measure) && pk_run_offers(runs[1], measure);
}

static bool is_samples(const char *measure) {
    return pk_measure_type(measure)->counts_samples;
}

static bool has_only_samples(const struct pk_run *run) {
    return !pk_run_offered_measure(run, 1);
}

static bool refuse_measures(struct pk_run *const runs[2], struct pk_error *err) {
    pk_error_set(err, PK_E_USAGE, "the runs have no common measure:");
    for (int side = PK_SIDE_BASE; side >= PK_SIDE_NEW; side--) {
        pk_error_append(err, "%s '%s' has", side == PK_SIDE_BASE ? "" : ";", pk_run_text(runs[side], runs[side]->name));
        const char *measure;
        for (size_t i = 0; (measure = pk_run_offered_measure(runs[side], i)); i++)
            pk_error_append(err, "%s %s", i ? "," : "", measure);
    }
    if (both_have(runs, "samples"))
        pk_error_append(err, "; their samples count different things");
    return false;
}

/* In order: each run's default, the measures that reports prefer, and the base's others. Then NULL. */
static const char *candidate_at(struct pk_run *const runs[2], const struct pk_query *query, size_t index) {
    if (index < 2)
        return pk_query_measure(runs[index ? PK_SIDE_NEW : PK_SIDE_BASE], query);
    index -= 2;
    size_t preferred = 0;
    while (pk_preferred_measure(preferred))
        preferred++;
    return index < preferred ? pk_preferred_measure(index)
                             : pk_run_offered_measure(runs[PK_SIDE_BASE], index - preferred);
}

static bool choose_measure(struct pk_run *const runs[2], const struct pk_query *query, const char **chosen,
                           struct pk_error *err) {
    bool is_named = query->by && !pk_group_exists(query->by);
    for (size_t i = 0; (*chosen = candidate_at(runs, query, i)); i++)
        if (is_named || (both_have(runs, *chosen) && !is_samples(*chosen)))
            return true;
    /* Runs that each say what they sampled, and disagree, share the name `samples` and nothing else. */
    *chosen = "samples";
    if (both_have(runs, *chosen) && (has_only_samples(runs[0]) || has_only_samples(runs[1])))
        return true;
    return refuse_measures(runs, err);
}

static bool merge_notes(struct pk_diff_pair *pair, struct pk_error *err) {
    for (int side = PK_SIDE_BASE; side >= PK_SIDE_NEW; side--) {
        const struct pk_notes *notes = &pair->sides[side].notes;
        for (size_t i = 0; i < pk_notes_count(notes); i++) {
            const char *note = pk_notes_get(notes, i);
            bool shared = pk_strtab_find(&pair->sides[!side].notes.texts, pk_text_of(note));
            if (!pk_notes_copy(&pair->notes, notes, i, shared ? NULL : pk_diff_pair_name(pair, side), err))
                return false;
        }
    }
    return true;
}

static bool select_side(struct pk_run *const runs[2], int side, struct pk_query query, struct pk_selection *out,
                        struct pk_error *err) {
    query.peer = runs[!side];
    return pk_select(runs[side], &query, out, err);
}

/* The totals of another measure under the same query. */
static bool totals_of(struct pk_run *const runs[2], struct pk_query query, const char *measure, pk_weight totals[2],
                      struct pk_error *err) {
    query.by = measure;
    bool ok = true;
    for (int side = 0; ok && side < 2; side++) {
        struct pk_selection selection = {0};
        ok = select_side(runs, side, query, &selection, err);
        totals[side] = selection.total;
        pk_selection_fini(&selection);
    }
    return ok;
}

/* Counts of samples compare only at one rate, which the time that they stand for gives away. */
static bool match_rates(struct pk_diff_pair *pair, struct pk_run *const runs[2], const struct pk_query *query,
                        struct pk_error *err) {
    const char *clock = NULL;
    const struct pk_measure_type *type;
    for (size_t i = 0; !clock && (type = pk_measure_type_at(i)); i++)
        clock = type->clock && both_have(runs, type->name) ? type->name : NULL;
    if (!clock)
        return true;
    pk_weight times[2];
    if (!totals_of(runs, *query, clock, times, err))
        return false;
    double periods[2];
    for (int side = 0; side < 2; side++) {
        if (times[side] <= 0 || pair->sides[side].total <= 0)
            return true;
        periods[side] = (double)times[side] / (double)pair->sides[side].total;
    }
    double factor = periods[PK_SIDE_NEW] / periods[PK_SIDE_BASE];
    return fabs(factor - 1) < 0.005 ||
           (pk_diff_scale_side(pair, PK_SIDE_NEW, factor, err) &&
            pk_notes_put(&pair->notes, &rates_differ,
                         PK_NOTE_VALUES(PK_REAL(1e9 / periods[PK_SIDE_BASE]), PK_REAL(1e9 / periods[PK_SIDE_NEW]),
                                        PK_STRING(pk_diff_pair_name(pair, PK_SIDE_NEW)), PK_STRING(clock)),
                         err));
}

/* A side without samples learns what one would weigh from its run's measures in the same unit. */
static bool read_like_measures(struct pk_run *run, const struct pk_selection *selection, struct pk_error *err) {
    for (uint32_t i = 0; !selection->items.count && i < run->measures.count; i++)
        if (strcmp(pk_run_text(run, run->measures.items[i].unit), selection->unit) == 0 &&
            !pk_run_read_measure(run, i, err))
            return false;
    return true;
}

static bool same_recording(struct pk_run *const runs[2]) {
    if (runs[0]->profiles.count != runs[1]->profiles.count)
        return false;
    for (size_t i = 0; i < runs[0]->profiles.count; i++) {
        const struct pk_profile *a = &runs[0]->profiles.items[i], *b = &runs[1]->profiles.items[i];
        if (a->start_ns != b->start_ns || a->duration_ns != b->duration_ns ||
            (!a->start_ns && strcmp(pk_run_text(runs[0], a->source), pk_run_text(runs[1], b->source)) != 0))
            return false;
    }
    return true;
}

bool pk_diff_pair_select(struct pk_run *base, struct pk_run *new, const struct pk_query *query,
                         const struct pk_diff_options *options, struct pk_diff_pair *out, struct pk_error *err) {
    *out = (struct pk_diff_pair){.options = *options, .per = "", .scale = {1, 1}};
    struct pk_run *const runs[2] = {[PK_SIDE_NEW] = new, [PK_SIDE_BASE] = base};
    struct pk_query common = *query;
    common.group = pk_query_group(base, query);
    if (!choose_measure(runs, query, &common.by, err) ||
        (base != new && !query->trim_path.count && !pk_diff_match_files(out, base, new, err)) ||
        !select_side(runs, PK_SIDE_BASE, common, &out->sides[PK_SIDE_BASE], err) ||
        !select_side(runs, PK_SIDE_NEW, common, &out->sides[PK_SIDE_NEW], err))
        return false;
    const char *measure = out->sides[0].measure;
    if (strcmp(out->sides[0].unit, out->sides[1].unit) != 0)
        return pk_fail(err, PK_E_USAGE, "the runs have %s in different units: '%s' in %s and '%s' in %s", measure,
                       pk_diff_pair_name(out, PK_SIDE_BASE), out->sides[PK_SIDE_BASE].unit,
                       pk_diff_pair_name(out, PK_SIDE_NEW), out->sides[PK_SIDE_NEW].unit);
    out->same_recording = same_recording(runs);
    return read_like_measures(runs[0], &out->sides[0], err) && read_like_measures(runs[1], &out->sides[1], err) &&
           merge_notes(out, err) && pk_diff_noise_prepare(out, err) &&
           (!is_samples(measure) || match_rates(out, runs, &common, err)) && pk_diff_scale(out, query, err) &&
           pk_diff_noise_model(out, err) &&
           (base == new || !pk_group_has(common.group, "line") || pk_diff_match_lines(out, base, err));
}

void pk_diff_pair_keep_edits(struct pk_diff_pair *pair) {
    pk_vec_free(&pair->edits);
}

void pk_diff_pair_fini(struct pk_diff_pair *pair) {
    for (size_t i = pair->edits.count; i-- > 0;)
        (*pair->edits.items[i].frames)[pair->edits.items[i].id] = pair->edits.items[i].before;
    pk_vec_free(&pair->edits);
    for (int side = 0; side < 2; side++) {
        pk_selection_fini(&pair->sides[side]);
        free(pair->repeats[side]);
    }
    pk_notes_fini(&pair->notes);
    *pair = (struct pk_diff_pair){0};
}
