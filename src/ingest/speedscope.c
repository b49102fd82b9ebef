/* speedscope's JSON: a list of frames, and for each thread either samples or the events that open and close frames.
 * The frames and a thread's unit may come last, so stacks are first kept as paths of frame numbers. */
#include "base/containers/map.h"
#include "ingest/kit/importer.h"
#include "ingest/kit/json_walk.h"
#include "ingest/kit/names.h"
#include "ingest/kit/spans.h"

#include <inttypes.h>

/* clang-format off */
enum {
    DOCUMENT, EXPORTER, MEASURE, SHARED, FRAMES, FRAME, FRAME_NAME, FRAME_FILE, FRAME_LINE,
    PROFILES, PROFILE, TYPE, NAME, UNIT, START, END, SAMPLES, SAMPLE, SAMPLE_FRAME, WEIGHTS, WEIGHT,
    EVENTS, EVENT, EVENT_TYPE, EVENT_FRAME, EVENT_AT,
};
/* clang-format on */

static const struct pk_json_place places[] = {
    [EXPORTER] = {DOCUMENT, PK_JSON_STRING, .key = "exporter"},
    [MEASURE] = {DOCUMENT, PK_JSON_STRING, .key = "measure"},
    [SHARED] = {DOCUMENT, PK_JSON_OBJECT, .key = "shared"},
    [FRAMES] = {SHARED, PK_JSON_ARRAY, .key = "frames", .telltale = true},
    [FRAME] = {FRAMES, PK_JSON_OBJECT, .key = NULL},
    [FRAME_NAME] = {FRAME, PK_JSON_STRING, .key = "name"},
    [FRAME_FILE] = {FRAME, PK_JSON_STRING, .key = "file"},
    [FRAME_LINE] = {FRAME, PK_JSON_INTEGER, .key = "line"},
    [PROFILES] = {DOCUMENT, PK_JSON_ARRAY, .key = "profiles"},
    [PROFILE] = {PROFILES, PK_JSON_OBJECT, .key = NULL},
    [TYPE] = {PROFILE, PK_JSON_STRING, .key = "type"},
    [NAME] = {PROFILE, PK_JSON_STRING, .key = "name"},
    [UNIT] = {PROFILE, PK_JSON_STRING, .key = "unit", .telltale = true},
    [START] = {PROFILE, PK_JSON_NUMBER, .key = "startValue", .telltale = true},
    [END] = {PROFILE, PK_JSON_NUMBER, .key = "endValue", .telltale = true},
    [SAMPLES] = {PROFILE, PK_JSON_ARRAY, .key = "samples"},
    [SAMPLE] = {SAMPLES, PK_JSON_ARRAY, .telltale = true},
    [SAMPLE_FRAME] = {SAMPLE, PK_JSON_INTEGER, .key = NULL},
    [WEIGHTS] = {PROFILE, PK_JSON_ARRAY, .key = "weights", .telltale = true},
    [WEIGHT] = {WEIGHTS, PK_JSON_NUMBER, .key = NULL},
    [EVENTS] = {PROFILE, PK_JSON_ARRAY, .key = "events"},
    [EVENT] = {EVENTS, PK_JSON_OBJECT, .key = NULL},
    [EVENT_TYPE] = {EVENT, PK_JSON_STRING, .key = "type"},
    [EVENT_FRAME] = {EVENT, PK_JSON_INTEGER, .key = "frame", .telltale = true},
    [EVENT_AT] = {EVENT, PK_JSON_NUMBER, .key = "at"},
};

struct thread {
    enum { UNTYPED, SAMPLED, EVENTED } type;
    pk_string_id name;
    pk_labels_id labels;
    const char *unit;
    int64_t factor;
    pk_weight start, end, first_event;
    size_t first_span, samples, weights, events;
    bool timed;
    uint32_t measure;
};

/* A sample, or the time between two events. */
struct span {
    pk_weight weight;
    int64_t time_ns;
    uint32_t path, thread;
};

struct event {
    char type;
    bool has_frame, has_time;
    int64_t frame;
    pk_weight at;
};

struct reader {
    const struct pk_import *import;
    struct pk_run *run;
    PK_VEC(pk_frame_id) frames;
    struct pk_tree paths; /* keys are frame numbers plus one */
    PK_VEC(struct thread) threads;
    PK_VEC(struct span) spans;
    bool summed;          /* profkit wrote it: a sample is all of a stack's weight, at no particular time */
    pk_string_id measure; /* what profkit wrote */

    /* What is being read. */
    struct pk_frame frame;
    struct thread thread;
    struct event event;
    uint32_t path, depth;
    pk_weight now;
};

static bool reach_span(struct reader *reader, size_t nth, struct span **span, struct pk_error *err) {
    size_t index = reader->thread.first_span + nth;
    if (index >= PK_MAX_SAMPLES)
        return pk_fail(err, PK_E_LIMIT, "more than %u samples or events, which is the limit", PK_MAX_SAMPLES);
    if (!pk_vec_extend(&reader->spans, index + 1, err))
        return false;
    *span = &reader->spans.items[index];
    (*span)->thread = (uint32_t)reader->threads.count;
    return true;
}

static bool enter_frame(struct reader *reader, int64_t frame, struct pk_error *err) {
    if (frame < 0 || frame >= PK_MAX_FRAMES)
        return pk_fail(err, PK_E_FORMAT, "there is no frame %" PRId64, frame);
    if (++reader->depth > PK_MAX_DEPTH)
        return pk_fail(err, PK_E_LIMIT, "a stack is deeper than %d frames, which is the limit", PK_MAX_DEPTH);
    return pk_tree_child(&reader->paths, &reader->path, (uint32_t)frame + 1, err);
}

static bool take_event(struct reader *reader, struct pk_error *err) {
    struct event event = reader->event;
    struct thread *thread = &reader->thread;
    if (!event.type || !event.has_frame || !event.has_time)
        return pk_fail(err, PK_E_FORMAT, "an event needs a \"type\" of \"O\" or \"C\", a \"frame\" and an \"at\"");
    if (!thread->events++)
        reader->now = thread->first_event = event.at;
    if (event.at < reader->now)
        return pk_fail(err, PK_E_FORMAT, "an event is earlier than the one before it");
    struct span *span;
    if (event.at > reader->now) {
        if (!reach_span(reader, reader->spans.count - thread->first_span, &span, err))
            return false;
        span->path = reader->path;
        span->weight = event.at - reader->now;
        reader->now = event.at;
    }
    if (event.type == 'O')
        return enter_frame(reader, event.frame, err);
    struct pk_node open = reader->paths.nodes.items[reader->path];
    if (!reader->path || open.key - 1 != event.frame)
        return pk_fail(err, PK_E_FORMAT, "frame %" PRId64 " is closed, but is not the innermost open one", event.frame);
    reader->path = open.parent;
    reader->depth--;
    return true;
}

static bool finish_thread(struct reader *reader, struct pk_error *err) {
    const struct thread *thread = &reader->thread;
    if (thread->type == UNTYPED || (thread->type == SAMPLED ? thread->events : thread->samples))
        return pk_fail(err, PK_E_FORMAT,
                       "a profile's \"type\" is \"sampled\", with samples, or \"evented\", with events");
    if (thread->samples != thread->weights)
        return pk_fail(err, PK_E_FORMAT, "a profile has %zu samples but %zu weights", thread->samples, thread->weights);
    if (thread->type == EVENTED && reader->path)
        return pk_fail(err, PK_E_FORMAT, "frame %u is never closed, so the profile may be truncated",
                       reader->paths.nodes.items[reader->path].key - 1);
    if (reader->threads.count == PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u profiles, which is the limit", PK_MAX_FRAMES);
    return pk_vec_push(&reader->threads, *thread, err);
}

static bool finish_frame(struct reader *reader, struct pk_error *err) {
    if (reader->frames.count == PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u frames, which is the limit", PK_MAX_FRAMES);
    pk_frame_id id;
    return pk_run_frame(reader->run, reader->frame, &id, err) && pk_vec_push(&reader->frames, id, err);
}

static bool begin(void *context, unsigned place, struct pk_error *err) {
    (void)err;
    struct reader *reader = context;
    if (place == FRAME)
        reader->frame = (struct pk_frame){0};
    if (place == EVENT)
        reader->event = (struct event){0};
    if (place == PROFILE)
        reader->thread = (struct thread){.first_span = reader->spans.count, .unit = PK_UNIT_COUNT, .factor = 1};
    if (place == PROFILE || place == SAMPLE)
        reader->path = reader->depth = 0;
    return true;
}

static bool end_in_profile(struct reader *reader, unsigned place, const struct pk_json_value *value,
                           struct pk_error *err) {
    struct thread *thread = &reader->thread;
    struct span *span;
    switch (place) {
    case TYPE:
        thread->type = pk_text_is(value->text, "sampled")   ? SAMPLED
                       : pk_text_is(value->text, "evented") ? EVENTED
                                                            : UNTYPED;
        return true;
    case NAME:
        return pk_run_string(reader->run, value->text, &thread->name, err);
    case UNIT:
        return pk_text_is(value->text, "none") || pk_unit_convert(value->text, &thread->unit, &thread->factor) ||
               pk_fail(err, PK_E_FORMAT, "there is no unit '%.*s'", PK_QUOTE(value->text));
    case START:
    case END:
        *(place == START ? &thread->start : &thread->end) = value->number;
        return true;
    case SAMPLE_FRAME:
        return enter_frame(reader, value->integer, err);
    case SAMPLE:
        if (!reach_span(reader, thread->samples++, &span, err))
            return false;
        span->path = reader->path;
        return true;
    case WEIGHT:
        if (!reach_span(reader, thread->weights++, &span, err))
            return false;
        span->weight = value->number;
        return true;
    default:
        return place != PROFILE || finish_thread(reader, err);
    }
}

static bool end(void *context, unsigned place, const struct pk_json_value *value, struct pk_error *err) {
    struct reader *reader = context;
    switch (place) {
    case EXPORTER:
        reader->summed = pk_text_starts(value->text, "profkit");
        return true;
    case MEASURE:
        return pk_run_string(reader->run, value->text, &reader->measure, err);
    case FRAME_NAME:
        return pk_run_string(reader->run, value->text, &reader->frame.function, err);
    case FRAME_FILE:
        return pk_run_string(reader->run, value->text, &reader->frame.file, err);
    case FRAME_LINE:
        reader->frame.line = value->integer > 0 && value->integer <= UINT32_MAX ? (uint32_t)value->integer : 0;
        return true;
    case FRAME:
        return finish_frame(reader, err);
    case EVENT_TYPE:
        if (pk_text_is(value->text, "O") || pk_text_is(value->text, "C"))
            reader->event.type = value->text.at[0];
        return true;
    case EVENT_FRAME:
        reader->event.frame = value->integer;
        reader->event.has_frame = true;
        return true;
    case EVENT_AT:
        reader->event.at = value->number;
        reader->event.has_time = true;
        return true;
    case EVENT:
        return take_event(reader, err);
    default:
        return end_in_profile(reader, place, value, err);
    }
}

static const struct pk_json_format format = {places, PK_COUNT(places), .begin = begin, .end = end};

/* Profiles of one name and unit are different threads, and are numbered. With other units, they are one thread. */
static bool name_threads(struct reader *reader, struct pk_error *err) {
    struct pk_map counts = {0}, numbers = {0};
    bool ok = true;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; ok && i < reader->threads.count; i++) {
            struct thread *thread = &reader->threads.items[i];
            struct pk_map *seen = pass ? &numbers : &counts;
            struct pk_text name = pk_strtab_text(&reader->run->strings, thread->name);
            uint64_t key = pk_pair(thread->name, (uint32_t)*thread->unit << 8 | thread->type);
            uint32_t number = pk_map_get(seen, key) + 1;
            ok = pk_map_set(seen, key, number, err);
            if (ok && pass && pk_map_get(&counts, key) > 1)
                ok = pk_name_numbered_owner(reader->run, &thread->labels, PK_LABEL_THREAD, name, "#", number, err);
            else if (ok && pass && thread->name)
                ok = pk_run_set_label(reader->run, &thread->labels, PK_LABEL_THREAD, name, err);
        }
    }
    pk_map_fini(&counts);
    pk_map_fini(&numbers);
    return ok;
}

/* Replaces each span's path with its stack in the run. */
static bool resolve_paths(struct reader *reader, struct pk_error *err) {
    pk_stack_id *stacks;
    if (!pk_array_new(stacks, reader->paths.nodes.count, err))
        return false;
    bool ok = true;
    for (size_t i = 1; ok && i < reader->paths.nodes.count; i++) {
        struct pk_node node = reader->paths.nodes.items[i];
        stacks[i] = stacks[node.parent];
        ok = node.key <= reader->frames.count
                 ? pk_run_push(reader->run, &stacks[i], reader->frames.items[node.key - 1], err)
                 : pk_fail(err, PK_E_FORMAT, "a stack has frame %u, but \"shared\" lists only %zu frames", node.key - 1,
                           reader->frames.count);
    }
    for (size_t i = 0; i < reader->spans.count; i++)
        reader->spans.items[i].path = stacks[reader->spans.items[i].path];
    free(stacks);
    return ok;
}

static bool scale(const struct thread *thread, pk_weight *amount, struct pk_error *err) {
    if (pk_weight_abs(*amount) > PK_WEIGHT_MAX / thread->factor)
        return pk_fail(err, PK_E_LIMIT, "a value in %s would overflow 64 bits", thread->unit);
    *amount *= thread->factor;
    return true;
}

static bool apply_option(const struct reader *reader, struct thread *thread, const char **name, struct pk_error *err) {
    pk_string_id id;
    if (!pk_name_measure(reader->run, reader->import->options->measure, &id, &thread->unit, &thread->factor, err))
        return false;
    *name = pk_run_text(reader->run, id);
    if (!reader->run->default_measure)
        reader->run->default_measure = id;
    return true;
}

/* The file gives a unit, but only profkit's own say what was measured. */
static bool choose_measure(const struct reader *reader, struct thread *thread, struct pk_error *err) {
    bool is_time = strcmp(thread->unit, PK_UNIT_NS) == 0, is_count = strcmp(thread->unit, PK_UNIT_COUNT) == 0;
    const char *name = is_count ? "samples" : !is_time ? "bytes" : thread->type == SAMPLED ? "cpu" : "wall";
    const char *exported = pk_run_text(reader->run, reader->measure), *exported_unit = pk_measure_unit(exported);
    if (reader->summed && reader->measure && (!exported_unit || strcmp(exported_unit, thread->unit) == 0))
        name = exported;
    thread->timed = is_time && !reader->summed;
    enum pk_accuracy accuracy = thread->timed && thread->type == SAMPLED ? PK_SAMPLED : PK_UNKNOWN;
    if ((reader->import->options->measure && !apply_option(reader, thread, &name, err)) ||
        !pk_run_measure(reader->run, name, thread->unit, accuracy, &thread->measure, err))
        return false;
    return scale(thread, &thread->start, err) && scale(thread, &thread->end, err) &&
           scale(thread, &thread->first_event, err);
}

/* Puts weights in our units, and counts time from the start of the earliest thread. */
static bool measure_spans(struct reader *reader, struct pk_error *err) {
    if (!reader->threads.count)
        return pk_fail(err, PK_E_FORMAT, "it has no \"profiles\"");
    pk_weight origin = PK_WEIGHT_MAX, last = -PK_WEIGHT_MAX, now = 0;
    for (size_t i = 0; i < reader->threads.count; i++) {
        struct thread *thread = &reader->threads.items[i];
        if (!choose_measure(reader, thread, err))
            return false;
        if (thread->events && thread->first_event < thread->start)
            thread->start = thread->first_event;
        if (thread->timed && (thread->samples || thread->events)) {
            origin = thread->start < origin ? thread->start : origin;
            last = thread->end > last ? thread->end : last;
        }
    }
    pk_run_profile(reader->run)->duration_ns = last > origin ? pk_weight_round(last - origin) : 0;
    for (size_t i = 0; i < reader->spans.count; i++) {
        struct span *span = &reader->spans.items[i];
        const struct thread *thread = &reader->threads.items[span->thread];
        if (!scale(thread, &span->weight, err))
            return false;
        if (!thread->timed)
            continue;
        if (span->weight < 0)
            return pk_fail(err, PK_E_FORMAT, "profile %u has a sample that takes a negative time", span->thread + 1);
        if (i == thread->first_span)
            now = (thread->events ? thread->first_event : thread->start) - origin;
        span->time_ns = pk_weight_round(now);
        now += span->weight;
        if (now > PK_WEIGHT_MAX)
            return pk_fail(err, PK_E_LIMIT, "a time in nanoseconds would overflow 64 bits");
    }
    return true;
}

static int64_t choose_slice_ns(const struct reader *reader) {
    pk_weight total = 0;
    for (size_t i = 0; i < reader->spans.count; i++) {
        const struct thread *thread = &reader->threads.items[reader->spans.items[i].thread];
        total += thread->timed && thread->type == EVENTED ? reader->spans.items[i].weight : 0;
    }
    return pk_span_slice_ns(total);
}

static bool add_span(const struct reader *reader, struct pk_events **events, struct span span, int64_t slice_ns,
                     struct pk_error *err) {
    struct pk_run *run = reader->run;
    const struct thread *thread = &reader->threads.items[span.thread];
    uint32_t sample;
    if (thread->type == EVENTED && !span.path) /* no frame was open */
        return true;
    if (!thread->timed)
        return pk_run_sample(run, span.path, thread->labels, &sample, err) &&
               pk_run_add(run, sample, thread->measure, span.weight, PK_NO_NOISE, err);
    if (!*events && !pk_events_open(run, (struct pk_events_options){0}, events, err))
        return false;
    if (thread->type == EVENTED)
        return pk_span_add(*events,
                           (struct pk_span){span.weight, span.time_ns, span.path, thread->labels, thread->measure},
                           slice_ns, err);
    struct pk_tick ticks[] = {{thread->measure, span.weight, pk_noise_of_ticks(1, span.weight)},
                              {0, PK_WEIGHT_ONE, pk_noise_of_ticks(1, PK_WEIGHT_ONE)}};
    return pk_run_measure(run, "samples", PK_UNIT_COUNT, PK_SAMPLED, &ticks[1].measure, err) &&
           pk_events_tick(*events, span.time_ns, span.path, thread->labels, ticks, PK_COUNT(ticks), err);
}

static int compare_spans(const void *left, const void *right) {
    const struct span *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return PK_ORDER(a->time_ns, b->time_ns);
    return PK_ORDER(pk_pair(a->thread, a->path), pk_pair(b->thread, b->path));
}

static bool add_spans(struct reader *reader, struct pk_error *err) {
    if (reader->threads.count > 1)
        pk_vec_sort(&reader->spans, compare_spans);
    int64_t slice_ns = choose_slice_ns(reader);
    struct pk_events *events = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < reader->spans.count; i++)
        ok = add_span(reader, &events, reader->spans.items[i], slice_ns, err);
    ok = ok && (!events || pk_events_finish(events, err));
    pk_events_close(events);
    return ok;
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.import = import, .run = import->run};
    bool ok = pk_tree_init(&reader.paths, err) && pk_json_walk(&format, import->input, &reader, err) &&
              name_threads(&reader, err) && resolve_paths(&reader, err) && measure_spans(&reader, err) &&
              add_spans(&reader, err);
    pk_vec_free(&reader.frames);
    pk_tree_fini(&reader.paths);
    pk_vec_free(&reader.threads);
    pk_vec_free(&reader.spans);
    return ok;
}

const struct pk_importer pk_importer_speedscope = {.name = "speedscope",
                                                   .description = "speedscope's JSON (py-spy, rbspy)",
                                                   .extensions = "speedscope",
                                                   .json = &format,
                                                   .load = load};
