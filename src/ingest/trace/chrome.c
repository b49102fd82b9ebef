/* The Trace Event Format, from Chrome, Node, clang and many others: a list of events, each of which says what it is
 * only by "ph", at any place among its members. */
#include "ingest/kit/importer.h"
#include "ingest/kit/spans.h"
#include "ingest/trace/trace.h"

/* clang-format off */
enum {
    EVENTS = PK_V8_PROFILE_PLACES, EVENT, PHASE, NAME, PID, TID, TIME, LENGTH, THREAD_LENGTH, ID, ARGS, CLANG_START,
    ARG_NAME, DETAIL, MEAN, COUNT, DATA, CPU_PROFILE, START, END, DELTAS, DELTA, LINES, LINE,
};
/* clang-format on */

/* Any event may have "args" of any shape. */
static const struct pk_json_place places[] = {
    PK_V8_PROFILE_MEMBERS(CPU_PROFILE),
    [EVENTS] = {PK_V8_DOCUMENT, PK_JSON_ARRAY, .key = "traceEvents", .telltale = true},
    [CLANG_START] = {PK_V8_DOCUMENT, PK_JSON_ID, .key = "beginningOfTime", .loose = true},
    [EVENT] = {EVENTS, PK_JSON_OBJECT, .key = NULL},
    [PHASE] = {EVENT, PK_JSON_STRING, .key = "ph", .telltale = true},
    [NAME] = {EVENT, PK_JSON_ID, .key = "name"},
    [PID] = {EVENT, PK_JSON_ID, .key = "pid"},
    [TID] = {EVENT, PK_JSON_ID, .key = "tid"},
    [TIME] = {EVENT, PK_JSON_NUMBER, .key = "ts"},
    [LENGTH] = {EVENT, PK_JSON_NUMBER, .key = "dur"},
    [THREAD_LENGTH] = {EVENT, PK_JSON_NUMBER, .key = "tdur"},
    [ID] = {EVENT, PK_JSON_ID, .key = "id", .loose = true},
    [ARGS] = {EVENT, PK_JSON_OBJECT, .key = "args", .loose = true},
    [ARG_NAME] = {ARGS, PK_JSON_ID, .key = "name", .loose = true},
    [DETAIL] = {ARGS, PK_JSON_STRING, .key = "detail", .loose = true},
    [MEAN] = {ARGS, PK_JSON_ID, .key = "avg ms", .loose = true},
    [COUNT] = {ARGS, PK_JSON_NUMBER, .key = "count", .loose = true},
    [DATA] = {ARGS, PK_JSON_OBJECT, .key = "data", .loose = true},
    [CPU_PROFILE] = {DATA, PK_JSON_OBJECT, .key = "cpuProfile", .loose = true},
    [START] = {DATA, PK_JSON_NUMBER, .key = "startTime", .loose = true},
    [END] = {DATA, PK_JSON_NUMBER, .key = "endTime", .loose = true},
    [DELTAS] = {DATA, PK_JSON_ARRAY, .key = "timeDeltas", .loose = true},
    [DELTA] = {DELTAS, PK_JSON_NUMBER, .loose = true},
    [LINES] = {DATA, PK_JSON_ARRAY, .key = "lines", .loose = true},
    [LINE] = {LINES, PK_JSON_INTEGER, .loose = true},
};

enum { MOST_DURATIONS = 32 << 20, MOST_TRACKS = 1 << 20 };
enum text { NAME_TEXT, PID_TEXT, TID_TEXT, ID_TEXT, ARG_TEXT, DETAIL_TEXT, TEXTS };

static const struct pk_note_kind open_note = {
    "trace.open", PK_NOTE_CAUTION,
    "The list of events is not closed, so the file may be truncated, or its writer stopped early.", NULL};
static const struct pk_note_kind short_note = {
    "trace.short-events", PK_NOTE_CAUTION,
    "clang left out short events, whose time counts for the event around them, so a row can be less than clang's "
    "own total. -ftime-trace-granularity=0 keeps them all.",
    NULL};

struct event {
    pk_weight time_us, length_us, count;
    char phase;
    bool has_time, has_length, is_summary, has_profile;
};

struct reader {
    struct pk_trace trace;
    struct event event;
    struct pk_out texts[TEXTS]; /* most events are of no use, so their texts are not interned as they come */
    struct pk_v8_profile piece;
    struct pk_map tracks, frames, profiles; /* the first and the last give an index plus 1 */
    size_t profile_size;
    double summarized; /* how many events clang's totals stand for */
    bool is_closed;
};

static struct pk_text text_of(const struct reader *reader, enum text which) {
    const struct pk_out *out = &reader->texts[which];
    return (struct pk_text){out->bytes.count ? out->bytes.items : "", out->bytes.count};
}

static bool intern(struct reader *reader, enum text which, pk_string_id *id, struct pk_error *err) {
    return pk_run_string(reader->trace.run, text_of(reader, which), id, err);
}

/* A thread's id and a profile's mean something only within a process. */
static struct pk_digest key_of(const struct reader *reader, enum text which) {
    struct pk_text pid = text_of(reader, PID_TEXT), id = text_of(reader, which);
    struct pk_digest key = pk_digest_bytes(id.at, id.length), process = pk_digest_bytes(pid.at, pid.length);
    key.check = key.check * 3 + process.check;
    key.hash = key.hash * 3 + process.hash;
    return key;
}

static bool find_track(struct reader *reader, uint32_t *index, struct pk_error *err) {
    struct pk_trace *trace = &reader->trace;
    struct pk_digest key = key_of(reader, TID_TEXT);
    struct pk_trace_track track = {0};
    uint32_t id = pk_map_get_digest(&reader->tracks, key);
    *index = id ? id - 1 : (uint32_t)trace->tracks.count;
    if (*index == MOST_TRACKS)
        return pk_fail(err, PK_E_LIMIT, "more than %d threads, which is the limit", MOST_TRACKS);
    return id || (intern(reader, PID_TEXT, &track.pid, err) && intern(reader, TID_TEXT, &track.tid, err) &&
                  pk_vec_push(&trace->tracks, track, err) && pk_map_set_digest(&reader->tracks, key, *index + 1, err));
}

static bool find_frame(struct reader *reader, pk_frame_id *frame, struct pk_error *err) {
    struct pk_text name = text_of(reader, NAME_TEXT);
    struct pk_digest key = pk_digest_bytes(name.at, name.length);
    return (*frame = pk_map_get_digest(&reader->frames, key)) ||
           (pk_run_named_frame(reader->trace.run, name, frame, err) &&
            pk_map_set_digest(&reader->frames, key, *frame, err));
}

static bool add_duration(struct reader *reader, struct pk_error *err) {
    struct pk_trace *trace = &reader->trace;
    const struct event *event = &reader->event;
    /* A complete event that had not ended has no length, or a negative one. */
    bool is_whole = event->phase == 'X' && event->has_length && event->length_us >= 0, is_end = event->phase == 'E';
    struct pk_trace_event added = {.end_ns = is_end ? PK_TRACE_CLOSE : PK_TRACE_OPEN, .order = trace->durations++};
    uint32_t track;
    if (!event->has_time)
        return pk_fail(err, PK_E_FORMAT, "an event has no \"ts\"");
    if (added.order == MOST_DURATIONS)
        return pk_fail(err, PK_E_LIMIT, "more than %d duration events, which is the limit", MOST_DURATIONS);
    if (!pk_time_to_ns(event->time_us, 1000, &added.start_ns, err) ||
        (is_whole && !pk_time_to_ns(event->time_us + event->length_us, 1000, &added.end_ns, err)) ||
        ((!is_end || text_of(reader, NAME_TEXT).length) && !find_frame(reader, &added.frame, err)) ||
        (text_of(reader, DETAIL_TEXT).length && !intern(reader, DETAIL_TEXT, &added.detail, err)) ||
        !find_track(reader, &track, err))
        return false;
    int64_t last_ns = is_whole ? added.end_ns : added.start_ns;
    trace->first_ns = !added.order || added.start_ns < trace->first_ns ? added.start_ns : trace->first_ns;
    trace->last_ns = !added.order || last_ns > trace->last_ns ? last_ns : trace->last_ns;
    struct pk_trace_thread *thread = &trace->tracks.items[track].thread;
    if (event->phase == 'X' && !is_whole)
        added.end_ns = PK_TRACE_UNENDED;
    return event->phase == 'X' ? pk_vec_push(&thread->spans, added, err) : pk_vec_push(&thread->edges, added, err);
}

static bool add_name(struct reader *reader, struct pk_error *err) {
    struct pk_trace *trace = &reader->trace;
    bool is_thread = pk_text_is(text_of(reader, NAME_TEXT), "thread_name");
    pk_string_id name;
    uint32_t track;
    if (!is_thread && !pk_text_is(text_of(reader, NAME_TEXT), "process_name"))
        return true;
    if (!intern(reader, ARG_TEXT, &name, err) || !find_track(reader, &track, err))
        return false;
    if (is_thread)
        trace->tracks.items[track].name = name;
    return is_thread || !name || pk_map_set(&trace->process_names, trace->tracks.items[track].pid, name, err);
}

/* "Profile" begins one, on the thread that is sampled, and its chunks come from another. "CpuProfile" is a whole one.
 */
static bool add_piece(struct reader *reader, bool is_whole, struct pk_error *err) {
    struct pk_trace *trace = &reader->trace;
    struct pk_digest key = key_of(reader, ID_TEXT);
    bool is_head = is_whole || pk_text_is(text_of(reader, NAME_TEXT), "Profile");
    uint32_t id = is_whole ? 0 : pk_map_get_digest(&reader->profiles, key);
    const struct pk_v8_profile *piece = &reader->piece;
    if ((reader->profile_size += 1 + piece->nodes.count + piece->links.count + piece->samples.count) > PK_MAX_SAMPLES)
        return pk_fail(err, PK_E_LIMIT, "more than %u samples, nodes and chunks, which is the limit", PK_MAX_SAMPLES);
    if (trace->profiles.count == MOST_TRACKS)
        return pk_fail(err, PK_E_LIMIT, "more than %d CPU profiles, which is the limit", MOST_TRACKS);
    if (!id || (is_head && trace->profiles.items[id - 1].has_head)) {
        id = (uint32_t)trace->profiles.count + 1;
        if (!pk_vec_push(&trace->profiles, (struct pk_trace_profile){.v8.start_us = reader->event.time_us}, err) ||
            (!is_whole && !pk_map_set_digest(&reader->profiles, key, id, err)))
            return false;
    }
    struct pk_trace_profile *profile = &trace->profiles.items[id - 1];
    if (!profile->has_head && !find_track(reader, &profile->track, err))
        return false;
    profile->has_head |= is_head;
    return pk_v8_profile_append(&profile->v8, piece, err);
}

static bool add_event(struct reader *reader, struct pk_error *err) {
    struct pk_text name = text_of(reader, NAME_TEXT);
    switch (reader->event.phase) {
    case 'X': /* clang ends with a total for each name, each on a thread of its own */
    case 'B':
    case 'E':
        if (!reader->event.is_summary || !pk_text_starts(name, "Total "))
            return add_duration(reader, err);
        reader->summarized += pk_weight_real(reader->event.count);
        return true;
    case 'M':
        return add_name(reader, err);
    case 'P':
        return !(pk_text_is(name, "Profile") || pk_text_is(name, "ProfileChunk")) || add_piece(reader, false, err);
    default:
        reader->trace.async_events += reader->event.phase == 'b' || reader->event.phase == 'S';
        return !reader->event.has_profile || add_piece(reader, true, err);
    }
}

static bool begin(void *context, unsigned place, struct pk_error *err) {
    struct reader *reader = context;
    reader->event.has_profile |= place == CPU_PROFILE;
    if (place != EVENT)
        return place >= EVENTS || pk_v8_profile_begin(&reader->piece, place, err);
    reader->event = (struct event){0};
    for (size_t i = 0; i < TEXTS; i++)
        pk_out_clear(&reader->texts[i]);
    pk_v8_profile_clear(&reader->piece);
    return true;
}

static bool keep_text(struct reader *reader, enum text which, struct pk_text text, struct pk_error *err) {
    pk_out_clear(&reader->texts[which]);
    pk_out_bytes(&reader->texts[which], text.at, text.length);
    return !reader->texts[which].failure || pk_fail_memory(err);
}

static bool end(void *context, unsigned place, const struct pk_json_value *value, struct pk_error *err) {
    static const uint8_t texts[] = {[NAME] = NAME_TEXT, [PID] = PID_TEXT,      [TID] = TID_TEXT,
                                    [ID] = ID_TEXT,     [ARG_NAME] = ARG_TEXT, [DETAIL] = DETAIL_TEXT};
    static const uint8_t v8_places[] = {
        [START] = PK_V8_START, [END] = PK_V8_END, [DELTA] = PK_V8_DELTA, [LINE] = PK_V8_SAMPLE_LINE};
    struct reader *reader = context;
    struct event *event = &reader->event;
    switch (place) {
    case NAME:
    case PID:
    case TID:
    case ID:
    case ARG_NAME:
    case DETAIL:
        return keep_text(reader, texts[place], value->text, err);
    case PHASE:
        event->phase = (char)(value->text.length == 1 ? *value->text.at : 0);
        return true;
    case TIME:
        event->time_us = value->number;
        event->has_time = true;
        return true;
    case LENGTH:
    case THREAD_LENGTH:
        event->length_us = place == LENGTH || !event->has_length ? value->number : event->length_us;
        event->has_length = true;
        return true;
    case COUNT:
        event->count = value->number;
        return true;
    case EVENT:
        return add_event(reader, err);
    default:
        event->is_summary |= place == MEAN;
        reader->trace.is_inside_out |= place == CLANG_START;
        reader->is_closed |= place == EVENTS;
        return pk_v8_profile_take(&reader->piece, &reader->trace.functions, place < EVENTS ? place : v8_places[place],
                                  value, err);
    }
}

static const struct pk_json_format format = {places, PK_COUNT(places), begin, end, .bare_array = EVENTS};

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.trace = {import->run, .functions.run = import->run}};
    bool ok = pk_json_walk(&format, import->input, &reader, err) &&
              (reader.is_closed || pk_run_add_note(import->run, &open_note, NULL, err)) &&
              (reader.summarized <= reader.trace.durations || pk_run_add_note(import->run, &short_note, NULL, err)) &&
              pk_trace_finish(&reader.trace, err);
    pk_trace_fini(&reader.trace);
    for (size_t i = 0; i < TEXTS; i++)
        pk_out_fini(&reader.texts[i]);
    pk_v8_profile_fini(&reader.piece);
    pk_map_fini(&reader.tracks);
    pk_map_fini(&reader.frames);
    pk_map_fini(&reader.profiles);
    return ok;
}

const struct pk_importer pk_importer_chrome_trace = {.name = "chrome-trace",
                                                     .description = "trace events (Chrome, Node, clang -ftime-trace)",
                                                     .extensions = "trace",
                                                     .json = &format,
                                                     .load = load};
