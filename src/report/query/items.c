#include "report/query/items.h"

#include "base/containers/map.h"
#include "model/events/journal.h"
#include "model/totals.h"
#include "report/time/heap_query.h"
#include "report/time/series.h"

/* One query of one measure. */
struct request {
    struct pk_run *run;
    const char *name; /* as it was asked for */
    uint32_t stored;  /* the measure that it is, or is derived from */
    enum pk_heap_question question;
    struct pk_window window;
    struct pk_selection *out;
};

static size_t count_endings(const struct pk_run *run, uint64_t measures, enum pk_ending ending) {
    size_t count = 0;
    for (size_t i = 0; i < run->profiles.count; i++)
        count += run->profiles.items[i].measures & measures && run->profiles.items[i].ending == ending;
    return count;
}

/* The measures that come from `live`. */
static const char *const derived[] = {"peak", "growth", "leaked"};

static bool can_derive(const struct pk_run *run, const char *name) {
    uint32_t live, stored;
    if (pk_run_find_measure(run, name, &stored) || !pk_run_find_measure(run, "live", &live) ||
        !pk_measure_has_time(run, live))
        return false;
    return strcmp(name, "leaked") != 0 ||
           (!pk_time_axis_of(run).is_series && !count_endings(run, (uint64_t)1 << live, PK_ENDING_UNCLEAN));
}

const char *pk_source_measure_at(const struct pk_run *run, size_t index) {
    if (index < run->measures.count)
        return pk_run_text(run, run->measures.items[index].name);
    index -= run->measures.count;
    for (size_t i = 0; i < PK_COUNT(derived); i++)
        if (can_derive(run, derived[i]) && index-- == 0)
            return derived[i];
    return NULL;
}

bool pk_source_has(const struct pk_run *run, const char *measure) {
    const char *name;
    for (size_t i = 0; (name = pk_source_measure_at(run, i)); i++)
        if (strcmp(name, measure) == 0)
            return true;
    return false;
}

const char *pk_source_default_measure(const struct pk_run *run) {
    if (run->default_measure && pk_source_has(run, pk_run_text(run, run->default_measure)))
        return pk_run_text(run, run->default_measure);
    for (size_t i = 0; pk_preferred_measure(i); i++)
        if (pk_source_has(run, pk_preferred_measure(i)))
            return pk_preferred_measure(i);
    return pk_source_measure_at(run, run->measures.count - 1);
}

static bool fail_for_lack(const struct pk_run *run, const char *measure, struct pk_error *err) {
    pk_error_set(err, PK_E_USAGE, "'%s' has no measure '%s'. It has", pk_run_text(run, run->name), measure);
    struct pk_suggestion suggestion = {.typed = measure};
    const char *name;
    for (size_t i = 0; (name = pk_source_measure_at(run, i)); i++) {
        pk_error_append(err, "%s %s", i ? "," : "", name);
        pk_suggestion_offer(&suggestion, name);
    }
    if (pk_measure_type(measure)->how_to_record)
        pk_error_append(err, ". %s", pk_measure_type(measure)->how_to_record);
    else if (suggestion.best)
        pk_error_append(err, ". Did you mean --by=%s?", suggestion.best);
    return false;
}

static bool add_summed_samples(const struct request *request, struct pk_error *err) {
    const struct pk_run *run = request->run;
    if (!pk_run_read_measure(request->run, request->stored, err))
        return false;
    const struct pk_measure *measure = &run->measures.items[request->stored];
    struct pk_scope scope = pk_run_scope(run, request->stored);
    if (!scope.one_profile && !pk_vec_reserve(&request->out->items, measure->weights.count, err))
        return false;
    for (size_t i = 0; i < measure->weights.count; i++) {
        struct pk_item item = {measure->weights.items[i], pk_measure_noise(measure, i), run->samples.items[i]};
        if (item.weight && pk_scope_has(scope, item.sample) && !pk_vec_push(&request->out->items, item, err))
            return false;
    }
    return true;
}

/* `items` maps a stack and labels to one more than their item's index. */
static bool add_tick(struct pk_selection *out, struct pk_map *items, uint32_t profile, const struct pk_record *tick,
                     struct pk_error *err) {
    uint64_t key = pk_pair(tick->stack, tick->labels);
    uint32_t id = pk_map_get(items, key);
    if (!id) {
        struct pk_item item = {.sample = {out->run->kind == PK_RUN_PARTS ? 0 : profile, tick->stack, tick->labels}};
        id = (uint32_t)out->items.count + 1;
        if (!pk_vec_push(&out->items, item, err) || !pk_map_set(items, key, id, err))
            return false;
    }
    out->items.items[id - 1].weight += tick->weight;
    pk_noise_add(&out->items.items[id - 1].noise, tick->noise);
    return true;
}

static bool add_ticks(const struct request *request, uint32_t profile, struct pk_error *err) {
    const struct pk_window *window = &request->window;
    struct pk_journal_reader reader = {
        .run = request->run, .profile = profile, .kind = PK_CHUNK_TICKS, .from = window->from, .to = window->to};
    struct pk_map items = {0};
    bool ok = !window->at_peak || pk_heap_peak_time(request->run, profile, window, &reader.to, err);
    while (ok && (ok = pk_journal_next(&reader, err)) && !reader.at_end)
        if (reader.record.measure == request->stored && reader.record.weight)
            ok = add_tick(request->out, &items, profile, &reader.record, err);
    pk_journal_reader_fini(&reader);
    pk_map_fini(&items);
    return ok;
}

/* An import keeps each measure within 64 bits, and growth is the difference of two such sums. */
static bool check_magnitude(const struct pk_selection *selection, struct pk_error *err) {
    pk_weight magnitude = 0;
    for (size_t i = 0; i < selection->items.count; i++)
        if ((magnitude += pk_weight_abs(selection->items.items[i].weight)) > 2 * PK_WEIGHT_MAX)
            return pk_fail_damaged(err);
    return true;
}

static bool add_events(const struct request *request, struct pk_error *err) {
    const struct pk_run *run = request->run;
    const struct pk_window *window = &request->window;
    const struct pk_heap_measure *of_heap =
        pk_heap_measure_named(pk_run_text(run, run->measures.items[request->stored].name));
    for (uint32_t i = 0; i < run->profiles.count; i++) {
        struct pk_clock clock;
        if (!pk_profile_has(run, i, request->stored) || !pk_clock_read(run, i, &clock))
            continue;
        if (!(of_heap && clock.has_heap ? pk_heap_items(run, i, of_heap, request->question, window, request->out, err)
                                        : add_ticks(request, i, err)))
            return false;
    }
    if (!check_magnitude(request->out, err))
        return false;
    struct pk_notes *notes = &request->out->notes;
    if (of_heap && of_heap->flow == PK_FLOW_LIVE && request->question == PK_ASK_SUM && window->has_from &&
        !pk_notes_add(notes, err, "This is all that is live, whenever it was allocated. --by=growth heeds --from."))
        return false;
    bool is_past_end = window->from >= window->axis.end ||
                       (window->has_at && window->to > window->axis.end && window->to < PK_END_OF_TIME);
    return !is_past_end || pk_notes_add(notes, err, "The run ends earlier, at %s.",
                                        pk_format_time(window->axis.end, window->axis.unit).text);
}

static bool add_dumps(const struct request *request, struct pk_error *err) {
    struct pk_run *run = request->run;
    const struct pk_window *window = &request->window;
    struct pk_selection *out = request->out;
    uint32_t first = pk_series_dump_at(run, &window->axis, request->stored, window->from),
             last = pk_series_dump_at(run, &window->axis, request->stored, window->to);
    if ((request->question == PK_ASK_PEAK && !pk_series_peak(run, window, &last, err)) ||
        !pk_run_read_measure(run, request->stored, err) || !pk_series_items(run, request->stored, last, 1, out, err))
        return false;
    const char *source = pk_base_name(pk_run_text(run, run->profiles.items[last].source));
    if (request->question == PK_ASK_GROWTH || (window->has_from && pk_series_is_cumulative(run, request->name)))
        return pk_series_items(run, request->stored, first, -1, out, err) &&
               pk_notes_add(&out->notes, err, PK_WHICH_DUMP "%u minus dump %u, of %zu.", last + 1, first + 1,
                            run->profiles.count);
    return pk_notes_add(&out->notes, err, PK_WHICH_DUMP "%u of %zu, %s.", last + 1, run->profiles.count, source);
}

static bool add_ending_notes(const struct request *request, struct pk_error *err) {
    struct pk_selection *out = request->out;
    size_t unclean = count_endings(request->run, out->stored_measures, PK_ENDING_UNCLEAN);
    bool is_leaked = strcmp(request->name, "leaked") == 0;
    if (unclean) {
        bool is_final_live = (is_leaked || strncmp(request->name, "live", 4) == 0) && !request->window.has_to &&
                             !request->window.at_peak;
        out->measure = is_leaked ? "live" : out->measure;
        out->type = pk_measure_type(out->measure);
        return pk_notes_add(&out->notes, err, "The program did not exit cleanly, %s.",
                            is_final_live ? "so this is the memory that it held then, which need not be a leak"
                                          : "or is still running: the figures cover what was recorded");
    }
    return !is_leaked || !count_endings(request->run, out->stored_measures, PK_ENDING_UNKNOWN) ||
           pk_notes_add(&out->notes, err,
                        "The file does not say that the program exited. If it had not, this is live and no leak.");
}

static bool add_notes(const struct request *request, const struct pk_query *query, struct pk_error *err) {
    const struct pk_run *run = request->run;
    struct pk_notes *notes = &request->out->notes;
    int64_t resolution = pk_time_axis_of(run).resolution;
    struct pk_amount step = pk_format_amount(pk_weight_of(resolution), PK_UNIT_NS);
    if (resolution && (request->window.has_from || request->window.has_to) &&
        !pk_notes_add(notes, err, "The file's clock moves in steps of about %s, so times are approximate.", step.text))
        return false;
    const char *group = pk_query_group(run, query);
    if (resolution && group && strstr(group, "lifetime") &&
        !pk_notes_add(notes, err,
                      "Lifetimes are approximate: the file's clock moves in steps of about %s, and a free is matched "
                      "with the newest block of its size and stack.",
                      step.text))
        return false;
    if (request->question == PK_ASK_PEAK && run->kind == PK_RUN_PARTS && run->profiles.count > 1 &&
        !pk_notes_add(notes, err, "This adds up each part's own peak, and those need not have come at one time."))
        return false;
    return add_ending_notes(request, err);
}

static bool find_stored(struct request *request, struct pk_error *err) {
    const struct pk_run *run = request->run;
    if (pk_run_find_measure(run, request->name, &request->stored)) {
        request->name = pk_run_text(run, run->measures.items[request->stored].name);
        return true;
    }
    for (size_t i = 0; i < PK_COUNT(derived); i++) {
        if (strcmp(request->name, derived[i]) == 0 && pk_run_find_measure(run, "live", &request->stored)) {
            request->name = derived[i];
            return strcmp(derived[i], "leaked") == 0 || can_derive(run, derived[i]) ||
                   pk_fail_timeless(run, "live", err);
        }
    }
    return fail_for_lack(run, request->name, err);
}

static bool plan(struct request *request, const struct pk_query *query, bool *needs_time, struct pk_error *err) {
    const struct pk_run *run = request->run;
    bool has_time = pk_measure_has_time(run, request->stored), is_peak = strcmp(request->name, "peak") == 0;
    if (has_time && (is_peak || strcmp(request->name, "growth") == 0))
        request->question = is_peak ? PK_ASK_PEAK : PK_ASK_GROWTH;
    /* The stored peak is that of the whole profile, and has no margin for being the highest of many estimates. */
    bool is_as_stored =
        is_peak && run->measures.items[request->stored].accuracy == PK_EXACT && run->kind != PK_RUN_SERIES;
    *needs_time = pk_query_has_time(query) || (request->question != PK_ASK_SUM && !is_as_stored);
    if (!*needs_time)
        return true;
    if (!has_time)
        return pk_fail_timeless(run, request->name, err);
    if (!pk_window_parse(run, query, &request->window, err))
        return false;
    if (strcmp(request->name, "leaked") == 0)
        return pk_fail(err, PK_E_USAGE, "'leaked' is what is live at the exit. For another time, use --by=live");
    if (is_peak && request->window.has_at && !query->peak_takes_at)
        return pk_fail(err, PK_E_USAGE, "the peak has a time of its own. Use --by=live with --at, or --from and --to");
    if (request->question == PK_ASK_GROWTH && request->window.at_peak)
        return pk_fail(err, PK_E_USAGE, "growth ends at a time, not at --at=peak. `profkit info` says when that was");
    if (request->window.at_peak)
        request->question = PK_ASK_PEAK;
    return true;
}

bool pk_source_items(struct pk_run *run, const char *measure, const struct pk_query *query, struct pk_selection *out,
                     struct pk_error *err) {
    struct request request = {.run = run, .name = measure, .out = out};
    bool needs_time;
    if (!find_stored(&request, err) || !plan(&request, query, &needs_time, err))
        return false;
    out->measure = request.name;
    out->type = pk_measure_type(request.name);
    out->unit = pk_run_text(run, run->measures.items[request.stored].unit);
    out->accuracy = run->measures.items[request.stored].accuracy;
    out->divisor = pk_run_scope(run, request.stored).divisor;
    out->stored_measures = (uint64_t)1 << request.stored;
    bool ok = !needs_time                     ? add_summed_samples(&request, err)
              : request.window.axis.is_series ? add_dumps(&request, err)
                                              : add_events(&request, err);
    return ok && add_notes(&request, query, err);
}
