#include "report/query/select.h"

#include "report/query/filter.h"
#include "report/query/group.h"
#include "report/query/items.h"
#include "report/query/wrappers.h"
#include "report/time/window.h"

#include <inttypes.h>

enum { FEW_SAMPLES = 100, MOST_RUN_NOTES = 12 };

static bool by_is_group(const struct pk_run *run, const struct pk_query *query) {
    return query->by && !pk_source_has(run, query->by) && pk_group_exists(query->by);
}

const char *pk_query_group(const struct pk_run *run, const struct pk_query *query) {
    return query->group ? query->group : by_is_group(run, query) ? query->by : NULL;
}

static bool is_about_blocks(const char *group) {
    struct pk_text rest = pk_text_of(group ? group : ""), part;
    while (pk_text_split(&rest, ',', &part))
        if (pk_text_is(part, "size") || pk_text_is(part, "lifetime") || pk_text_is(part, "source") ||
            pk_text_is(part, "pool"))
            return true;
    return false;
}

const char *pk_query_measure(const struct pk_run *run, const struct pk_query *query) {
    if (query->by && !by_is_group(run, query))
        return pk_source_has(run, query->by) ? query->by : pk_measure_own_name(query->by);
    bool wants_blocks = is_about_blocks(pk_query_group(run, query)) || query->min_size || query->max_size;
    if (query->at && pk_source_has(run, "live"))
        return "live";
    return wants_blocks && pk_source_has(run, "bytes") ? "bytes" : pk_source_default_measure(run);
}

static bool apply_filters(const struct pk_query *query, struct pk_selection *selection, struct pk_error *err) {
    struct pk_filter filter;
    bool ok = pk_filter_init(&filter, selection->run, query, selection->measure, err);
    size_t kept = 0, before = selection->items.count;
    pk_weight all = 0, total = 0;
    for (size_t i = 0; ok && i < before; i++) {
        const struct pk_item *item = &selection->items.items[i];
        all += item->weight;
        if (!pk_filter_keeps(&filter, item->sample.stack, item->sample.labels))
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
    selection->hidden = filter.hidden;
    filter.hidden = NULL;
    pk_filter_fini(&filter);
    return ok && (kept || !before ||
                  pk_notes_add(&selection->notes, err, "No stack passes the filters.%s",
                               query->thread ? " --group=thread, without --thread, lists the threads." : ""));
}

static bool add_run_notes(struct pk_selection *selection, struct pk_error *err) {
    const struct pk_run *run = selection->run;
    size_t having = 0;
    for (size_t i = 0; i < run->profiles.count; i++)
        having += (run->profiles.items[i].measures & selection->stored_measures) != 0;
    if (having < run->profiles.count &&
        !pk_notes_add(&selection->notes, err, "Only %zu of the %zu profiles in this run can tell '%s'.", having,
                      run->profiles.count, selection->measure))
        return false;
    size_t most = pk_notes_count(&selection->notes) + MOST_RUN_NOTES;
    for (size_t i = 0; i < run->notes.count; i++) {
        struct pk_note note = run->notes.items[i];
        if (!pk_measure_heeds(selection->measure, selection->unit, pk_run_text(run, note.concerns)))
            continue;
        if (pk_notes_count(&selection->notes) == most)
            return pk_notes_add(&selection->notes, err, "For the other notes, run: profkit sql 'SELECT * FROM notes'");
        if (!pk_notes_put_stored(&selection->notes, run, &note, err))
            return false;
    }
    return true;
}

/* A run with both ticks and blocks has sizes, but its ticks have none. */
static bool check_group_fits(const struct pk_selection *selection, struct pk_error *err) {
    const struct pk_run *run = selection->run;
    if (!selection->items.count || !is_about_blocks(selection->group) || selection->type->is_heap ||
        !pk_source_has(run, "bytes"))
        return true;
    pk_string_id size = pk_label_key(run, pk_text_of(PK_LABEL_SIZE));
    for (size_t i = 0; i < selection->items.count; i++)
        if (!size || pk_run_find_label(run, selection->items.items[i].sample.labels, size))
            return true;
    return pk_fail(err, PK_E_USAGE, "--group=%s divides up allocations, not '%s'; try --by=bytes", selection->group,
                   selection->measure);
}

static bool add_sampling_notes(struct pk_selection *selection, const struct pk_query *query, struct pk_error *err) {
    uint64_t samples = selection->noise.observations;
    bool is_heap = strcmp(selection->measure, "bytes") == 0, is_time = strcmp(selection->unit, PK_UNIT_NS) == 0;
    if (!samples && !selection->unfiltered_total && !pk_query_has_time(query) && (is_heap || is_time))
        return pk_notes_add(&selection->notes, err, "No sample of '%s' was taken. %s", selection->measure,
                            is_heap ? "`profkit record --heap=exact` sees every block."
                                    : "Record a longer run, or sample more often.");
    /* Blocks much larger than the sampling interval are few, but all but certain. */
    bool is_rough = pk_noise_margin(selection->noise) > 0.1 * pk_weight_real(pk_weight_abs(selection->total));
    return !samples || samples >= FEW_SAMPLES || !is_rough ||
           pk_notes_add(&selection->notes, err, "These figures rest on only %" PRIu64 " sample%s, so they are rough.",
                        samples, samples == 1 ? "" : "s");
}

bool pk_select(struct pk_run *run, const struct pk_query *query, struct pk_selection *out, struct pk_error *err) {
    const char *group = pk_query_group(run, query);
    *out = (struct pk_selection){.run = run, .group = group ? group : "function", .divisor = 1};
    if (query->group && by_is_group(run, query) && strcmp(query->group, query->by) != 0)
        return pk_fail(err, PK_E_USAGE, "'%s' is a group, not a measure. Did you mean --group=%s,%s?", query->by,
                       query->group, query->by);
    if (!pk_source_items(run, pk_query_measure(run, query), query, out, err) || !check_group_fits(out, err) ||
        !apply_filters(query, out, err) || !add_run_notes(out, err))
        return false;
    return out->accuracy != PK_SAMPLED || add_sampling_notes(out, query, err);
}

void pk_selection_fini(struct pk_selection *selection) {
    pk_vec_free(&selection->items);
    free(selection->hidden);
    selection->hidden = NULL;
    pk_notes_fini(&selection->notes);
}
