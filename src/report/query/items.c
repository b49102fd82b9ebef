#include "report/query/items.h"

#include "base/containers/map.h"
#include "model/events/journal.h"
#include "model/parts.h"
#include "model/totals.h"
#include "report/query/group.h"
#include "report/time/heap_query.h"
#include "report/time/level_query.h"
#include "report/time/series.h"

const struct pk_note_kind pk_note_which_dump = {"series.dump", PK_NOTE_HINT, .wording = "This is dump {} of {}, {}."};
const struct pk_note_kind pk_note_between_dumps = {"series.difference", PK_NOTE_HINT,
                                                   .wording = "This is dump {} minus dump {}, of {}."};
static const struct pk_note_kind level_ignores_from = {
    "time.level-from", PK_NOTE_CAUTION,
    .wording = "This is all that is live, whenever it was allocated. --by=growth heeds --from."};
static const struct pk_note_kind past_end = {"time.past-end", PK_NOTE_SERIOUS,
                                             .wording = "The run ends earlier, at {}."};
static const struct pk_note_kind coarse_times = {
    "time.coarse", PK_NOTE_CAUTION,
    .wording = "The file's clock moves in steps of about {ns}, so times are approximate."};
static const struct pk_note_kind coarse_lifetimes = {
    "time.coarse-lifetimes", PK_NOTE_CAUTION,
    .wording = "Lifetimes are approximate: the file's clock moves in steps of about {ns}, and a free is matched "
               "with the newest block of its size and stack."};
static const struct pk_note_kind summed_peaks = {
    "parts.peaks", PK_NOTE_CAUTION,
    .wording = "This adds up each part's own peak, and those need not have come at one time."};
static const struct pk_note_kind held_when_killed = {
    "ending.held", PK_NOTE_SERIOUS,
    .wording = "The program did not exit cleanly, so this is the memory that it held then, which need not be a leak."};
static const struct pk_note_kind unclean_ending = {
    "ending.unclean", PK_NOTE_CAUTION,
    .wording = "The program did not exit cleanly, or is still running: the figures cover what was recorded."};
static const struct pk_note_kind unknown_ending = {
    "ending.unknown", PK_NOTE_CAUTION,
    .wording = "The file does not say that the program exited. If it had not, this is live and no leak."};

/* One query of one measure. */
struct request {
    struct pk_run *run;
    const char *name; /* as it was asked for */
    const struct pk_measure_type *type;
    uint32_t stored; /* the measure that it is, or is derived from */
    enum pk_heap_question question;
    struct pk_window window;
    struct pk_selection *out;
};

static bool add_part(void *context, struct pk_sample sample, pk_weight weight, struct pk_noise noise,
                     struct pk_error *err) {
    struct pk_selection *out = context;
    return pk_vec_push(&out->items, ((struct pk_item){weight, noise, sample}), err);
}

static bool add_summed_samples(const struct request *request, struct pk_error *err) {
    const struct pk_run *run = request->run;
    if (!pk_run_read_measure(request->run, request->stored, err))
        return false;
    if (run->kind == PK_RUN_PARTS && pk_group_has(request->out->group, "profile"))
        return pk_parts_visit(run, request->stored, add_part, request->out, err);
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
        struct pk_item item = {.sample = {profile, tick->stack, tick->labels}};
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
        if (!(request->type->moment       ? pk_level_items(run, i, request->stored, window, request->out, err)
              : of_heap && clock.has_heap ? pk_heap_items(run, i, of_heap, request->question, window, request->out, err)
                                          : add_ticks(request, i, err)))
            return false;
    }
    if (!check_magnitude(request->out, err))
        return false;
    struct pk_notes *notes = &request->out->notes;
    if (of_heap && of_heap->flow == PK_FLOW_LIVE && request->question == PK_ASK_SUM && window->has_from &&
        !pk_notes_put(notes, &level_ignores_from, NULL, err))
        return false;
    bool is_past_end = window->from >= window->axis.end ||
                       (window->has_at && window->to > window->axis.end && window->to < PK_END_OF_TIME);
    struct pk_amount end = pk_format_time(window->axis.end, window->axis.unit);
    return !is_past_end || pk_notes_put(notes, &past_end, PK_NOTE_VALUES(PK_STRING(end.text)), err);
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
               pk_notes_put(&out->notes, &pk_note_between_dumps,
                            PK_NOTE_VALUES(PK_INT(last + 1), PK_INT(first + 1), PK_INT(run->profiles.count)), err);
    return pk_notes_put(&out->notes, &pk_note_which_dump,
                        PK_NOTE_VALUES(PK_INT(last + 1), PK_INT(run->profiles.count), PK_STRING(source)), err);
}

static bool add_ending_notes(const struct request *request, struct pk_error *err) {
    struct pk_selection *out = request->out;
    bool is_final = request->type->form == PK_FORM_FINAL;
    if (!pk_measure_endings(request->run, request->stored, PK_ENDING_UNCLEAN))
        return !is_final || !pk_measure_endings(request->run, request->stored, PK_ENDING_UNKNOWN) ||
               pk_notes_put(&out->notes, &unknown_ending, NULL, err);
    bool is_last_level = request->type->blocks == PK_BLOCKS_LIVE && request->type->form == PK_FORM_LEVEL &&
                         !request->window.has_to && !request->window.at_peak;
    if (is_final && request->type->derived_from) {
        out->measure = request->type->derived_from;
        out->type = pk_measure_type(out->measure);
    }
    return pk_notes_put(
        &out->notes, (is_final && request->type->derived_from) || is_last_level ? &held_when_killed : &unclean_ending,
        NULL, err);
}

static bool add_notes(const struct request *request, struct pk_error *err) {
    const struct pk_run *run = request->run;
    struct pk_notes *notes = &request->out->notes;
    int64_t resolution = pk_time_axis_of(run).resolution;
    if (resolution && (request->window.has_from || request->window.has_to) &&
        !pk_notes_put(notes, &coarse_times, PK_NOTE_VALUES(PK_INT(resolution)), err))
        return false;
    if (resolution && pk_group_reads(request->out->group, PK_LABEL_LIFETIME) &&
        !pk_notes_put(notes, &coarse_lifetimes, PK_NOTE_VALUES(PK_INT(resolution)), err))
        return false;
    if (request->question == PK_ASK_PEAK && run->kind == PK_RUN_PARTS && run->profiles.count > 1 &&
        !pk_notes_put(notes, &summed_peaks, NULL, err))
        return false;
    return add_ending_notes(request, err);
}

static bool plan(struct request *request, const struct pk_query *query, bool *needs_time, struct pk_error *err) {
    const struct pk_run *run = request->run;
    bool has_time = pk_measure_has_time(run, request->stored), is_peak = request->type->form == PK_FORM_PEAK;
    if (has_time && (is_peak || request->type->form == PK_FORM_GROWTH))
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
    if (request->type->form == PK_FORM_FINAL)
        return pk_fail(err, PK_E_USAGE, "'%s' is what is live at the exit. For another time, use --by=live",
                       request->name);
    if (is_peak && request->window.has_at && !query->peak_takes_at)
        return pk_fail(err, PK_E_USAGE, "the peak has a time of its own. Use --by=live with --at, or --from and --to");
    if (request->question == PK_ASK_GROWTH && request->window.at_peak)
        return pk_fail(err, PK_E_USAGE, "growth ends at a time, not at --at=peak. `profkit info` says when that was");
    if (request->window.at_peak)
        request->question = PK_ASK_PEAK;
    return true;
}

bool pk_items_collect(struct pk_run *run, const char *measure, const struct pk_query *query, struct pk_selection *out,
                      struct pk_error *err) {
    struct request request = {.run = run, .name = measure, .out = out};
    bool needs_time;
    if (!pk_measure_find_stored(run, &request.name, &request.stored, err))
        return false;
    out->type = request.type = pk_measure_type(request.name);
    if (!plan(&request, query, &needs_time, err))
        return false;
    out->measure = request.name;
    out->unit = pk_run_text(run, run->measures.items[request.stored].unit);
    out->accuracy = run->measures.items[request.stored].accuracy;
    out->divisor = pk_run_scope(run, request.stored).divisor;
    out->stored_measures = (uint64_t)1 << request.stored;
    bool ok = !needs_time                     ? add_summed_samples(&request, err)
              : request.window.axis.is_series ? add_dumps(&request, err)
                                              : add_events(&request, err);
    return ok && add_notes(&request, err);
}
