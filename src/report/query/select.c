#include "report/query/select.h"

#include "report/query/exact_calls.h"
#include "report/query/group.h"
#include "report/query/items.h"
#include "report/query/pipeline.h"
#include "report/query/unmatched.h"
#include "report/query/unnamed.h"
#include "report/query/wrappers.h"

enum { FEW_SAMPLES = 100 };

const struct pk_note_kind pk_note_few_samples = {
    "samples.few", PK_NOTE_CAUTION, .wording = "These figures rest on only {} sample{s}, so they are rough."};
static const struct pk_note_kind no_samples = {"samples.none", PK_NOTE_SERIOUS,
                                               .wording = "No sample of '{}' was taken. {}"};
static const struct pk_note_kind some_profiles = {"profiles.some", PK_NOTE_SERIOUS,
                                                  .wording = "Only {} of the {} profiles in this run can tell '{}'."};

static bool find_base_total(struct pk_selection *selection, struct pk_error *err) {
    static const struct pk_note_kind note = {
        "pprof.difference", PK_NOTE_HINT,
        .wording = "This profile is a difference. As in pprof, percentages are shares of its base, {}."};
    pk_string_id key = pk_strtab_find(&selection->run->strings, pk_text_of("pprof::base"));
    pk_weight sum = 0;
    for (size_t i = 0; key && i < selection->items.count; i++)
        if (pk_run_find_label(selection->run, selection->items.items[i].sample.labels, key))
            sum += pk_weight_abs(selection->items.items[i].weight);
    selection->base_total = pk_selection_mean(selection, sum);
    return !sum ||
           pk_notes_put(&selection->notes, &note,
                        PK_NOTE_VALUES(PK_STRING(pk_format_amount(selection->base_total, selection->unit).text)), err);
}

static bool explain_nothing(const struct pk_run *run, const struct pk_query *query, struct pk_selection *selection,
                            struct pk_error *err) {
    static const struct pk_note_kind no_sizes = {
        "filter.no-sizes", PK_NOTE_SERIOUS,
        .wording = "'{}' does not know the sizes of blocks, so a filter by size leaves nothing. --by=peak knows them."};
    static const struct pk_note_kind one_moment = {
        "filter.one-moment", PK_NOTE_CAUTION,
        .wording =
            "'{}' is of one moment, at which what the filters keep may have held nothing. --at chooses another."};
    if (selection->type->moment && (query->min_size || query->max_size))
        return pk_notes_put(&selection->notes, &no_sizes, PK_NOTE_VALUES(PK_STRING(selection->measure)), err);
    return pk_filter_explain(run, query, &selection->notes, err) &&
           (selection->type->moment != PK_MOMENT_HIGHEST ||
            pk_notes_put(&selection->notes, &one_moment, PK_NOTE_VALUES(PK_STRING(selection->measure)), err));
}

static bool pass_items(struct pk_run *run, const struct pk_query *query, struct pk_selection *selection,
                       struct pk_error *err) {
    struct pk_pipeline pipeline;
    bool ok = pk_pipeline_init(&pipeline, run, query, selection->measure, &selection->notes, err) &&
              pk_note_unmatched(run, query, &selection->notes, err);
    size_t kept = 0, before = selection->items.count;
    pk_weight all = 0, total = 0;
    for (size_t i = 0; ok && i < before; i++) {
        struct pk_item *item = &selection->items.items[i];
        all += item->weight;
        if (!pk_pipeline_pass(&pipeline, &item->sample))
            continue;
        total += item->weight;
        pk_noise_add(&selection->noise, item->noise);
        if (kept++ < i)
            selection->items.items[kept - 1] = *item;
    }
    selection->items.count = kept;
    selection->total = pk_selection_mean(selection, total);
    selection->unfiltered_total = pk_selection_mean(selection, all);
    selection->noise = pk_selection_mean_noise(selection, selection->noise);
    /* The kernel's count of resident memory is sure, however it was divided up. */
    selection->is_total_counted = selection->type->moment && kept == before;
    if (selection->is_total_counted)
        selection->noise.variance = 0;
    selection->hidden = pipeline.transform.hidden;
    pipeline.transform.hidden = NULL;
    pk_pipeline_fini(&pipeline);
    return ok && (kept || !before || explain_nothing(run, query, selection, err));
}

/* profkit's own sampler ticks on each thread's CPU clock and counts the ticks that the kernel merges, so a thread's
 * samples add up to its time, give or take one sample. Other profilers may drop ticks, and are not trusted so far. */
static bool find_clock(struct pk_selection *selection, struct pk_error *err) {
    const struct pk_run *run = selection->run;
    if (selection->type->clock != PK_TIMES_CPU || selection->total <= 0 || selection->noise.variance <= 0)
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
    double tick = selection->noise.variance / pk_weight_real(selection->total);
    selection->clock.threads = threads.count;
    selection->clock.variance = tick * pk_weight_real(selection->unfiltered_total);
    selection->clock.tick_variance = tick * tick;
    selection->noise = pk_selection_shown_noise(selection, selection->noise);
    pk_map_fini(&threads);
    return ok;
}

static bool add_run_notes(struct pk_selection *selection, struct pk_error *err) {
    const struct pk_run *run = selection->run;
    size_t having = 0;
    for (size_t i = 0; i < run->profiles.count; i++)
        having += (run->profiles.items[i].measures & selection->stored_measures) != 0;
    if (having < run->profiles.count &&
        !pk_notes_put(&selection->notes, &some_profiles,
                      PK_NOTE_VALUES(PK_INT(having), PK_INT(run->profiles.count), PK_STRING(selection->measure)), err))
        return false;
    for (size_t i = 0; i < run->notes.count; i++) {
        const struct pk_note *note = &run->notes.items[i];
        if (pk_measure_heeds(selection->measure, selection->unit, pk_run_text(run, note->concerns)) &&
            !pk_notes_put_stored(&selection->notes, run, note, err))
            return false;
    }
    return true;
}

/* A run with both ticks and blocks has sizes, but its ticks have none. */
static bool check_group_fits(const struct pk_selection *selection, struct pk_error *err) {
    const struct pk_run *run = selection->run;
    const struct pk_group *group = pk_group_of_measure(selection->group);
    if (!selection->items.count || !group || !pk_run_offers(run, group->measure) ||
        (selection->type->is_heap && !selection->type->moment && pk_measure_type(group->measure)->blocks))
        return true;
    pk_string_id key = pk_label_key(run, pk_text_of(group->label));
    for (size_t i = 0; i < selection->items.count; i++)
        if (!key || pk_run_find_label(run, selection->items.items[i].sample.labels, key))
            return true;
    return pk_fail(err, PK_E_USAGE, "--group=%s divides up %s, not '%s'; try --by=%s", selection->group, group->divides,
                   selection->measure, group->measure);
}

static bool add_sampling_notes(struct pk_selection *selection, const struct pk_query *query, struct pk_error *err) {
    uint64_t samples = selection->noise.observations;
    const char *advice = selection->type->if_empty;
    if (!samples && !selection->unfiltered_total && !pk_query_has_time(query) && advice)
        return pk_notes_put(&selection->notes, &no_samples,
                            PK_NOTE_VALUES(PK_STRING(selection->measure), PK_STRING(advice)), err);
    /* Blocks much larger than the sampling interval are few, but all but certain. */
    bool is_rough = pk_noise_margin(selection->noise) > 0.1 * pk_weight_real(pk_weight_abs(selection->total));
    return !samples || samples >= FEW_SAMPLES || !is_rough ||
           pk_notes_put(&selection->notes, &pk_note_few_samples, PK_NOTE_VALUES(PK_INT(samples)), err);
}

bool pk_select(struct pk_run *run, const struct pk_query *query, struct pk_selection *out, struct pk_error *err) {
    const char *group = pk_query_group(run, query);
    *out = (struct pk_selection){.run = run, .group = group ? group : "function", .divisor = 1};
    if (query->group && query->by && !pk_run_offers(run, query->by) && pk_group_exists(query->by) &&
        strcmp(query->group, query->by) != 0)
        return pk_fail(err, PK_E_USAGE, "'%s' is a group, not a measure. Did you mean --group=%s,%s?", query->by,
                       query->group, query->by);
    if (!pk_items_collect(run, pk_query_measure(run, query), query, out, err) || !check_group_fits(out, err) ||
        !find_base_total(out, err) || !pass_items(run, query, out, err) || !pk_wrappers_suggest(run, query, out, err) ||
        !add_run_notes(out, err) || !pk_unnamed_weigh_notes(out, err))
        return false;
    out->total_accuracy = out->accuracy;
    return pk_exact_calls_select(query, out, err) &&
           (out->accuracy != PK_SAMPLED || (add_sampling_notes(out, query, err) && find_clock(out, err)));
}
