/* The first pass over a .pkp file, and what it tells of how far to trust the profile. */
#include "ingest/pkp/pkp.h"

#include <inttypes.h>
#include <sys/wait.h>

static const struct pk_note_kind stopped_early = {"recording.stopped-early", PK_NOTE_SERIOUS,
                                                  .wording =
                                                      "The recording stopped early, while the program went on: {}."};
static const struct pk_note_kind is_truncated = {"recording.is-truncated", PK_NOTE_SERIOUS,
                                                 .wording = "The file is truncated, so events are missing."};
static const struct pk_note_kind time_limited = {"recording.time-limited", PK_NOTE_CAUTION,
                                                 .wording = "The recording covers at most the program's first {ns}."};
static const struct pk_note_kind killed_by_signal = {"program.killed-by-signal", PK_NOTE_SERIOUS,
                                                     .wording = "The program was killed by signal {} ({})."};
static const struct pk_note_kind no_exit_handlers = {
    "program.no-exit-handlers", PK_NOTE_CAUTION,
    .wording = "The program ended with status {} but ran no exit handlers, as after _exit, which some shells always "
               "use.",
    .concerns = "live"};
static const struct pk_note_kind unclean_children = {
    "program.unclean-children", PK_NOTE_CAUTION,
    .wording = "Child processes that did not exit cleanly, so that what they held need not be a leak: {}.",
    .concerns = "live"};
static const struct pk_note_kind partly_paused = {"recording.partly-paused", PK_NOTE_CAUTION,
                                                  .wording = "The recording was paused for part of the time."};
static const struct pk_note_kind dropped_events = {"recording.dropped-events", PK_NOTE_SERIOUS,
                                                   .wording =
                                                       "Blocks or threads dropped for lack of memory or timers: {}."};
static const struct pk_note_kind unseen_time = {
    "recording.unseen-time", PK_NOTE_CAUTION,
    .wording = "Time that no tick saw, in short threads or while loading, is counted in the thread's start routine "
               "or in _start.",
    .concerns = "cpu"};
static const struct pk_note_kind deep_stacks = {"recording.deep-stacks", PK_NOTE_CAUTION,
                                                .wording =
                                                    "Stacks deeper than {} frames were cut, and start at [truncated]."};
static const struct pk_note_kind unseen_malloc = {
    "heap.unseen-malloc", PK_NOTE_SERIOUS,
    .wording = "Processes whose executable has its own malloc, which cannot be seen: {}.",
    .concerns = PK_CONCERNS_HEAP};
static const struct pk_note_kind unknown_frees = {
    "heap.unknown-frees", PK_NOTE_CAUTION,
    .wording = "Double frees and frees of unknown blocks, which were ignored: {}.", .concerns = PK_CONCERNS_HEAP};
static const struct pk_note_kind unreported_frees = {
    "heap.unreported-frees", PK_NOTE_CAUTION,
    .wording = "Blocks taken as freed because their address was allocated again: {}.", .concerns = PK_CONCERNS_HEAP};

static bool read_command(struct pk_run *run, struct pk_text arguments, pk_string_id *command, struct pk_error *err) {
    char line[PKP_MAX_TEXT];
    size_t length = arguments.length < sizeof line ? arguments.length : sizeof line;
    for (size_t i = 0; i < length; i++)
        line[i] = (char)(arguments.at[i] ? arguments.at[i] : ' ');
    return pk_run_string(run, pk_text_trim((struct pk_text){line, length}), command, err);
}

bool pkp_survey_image(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    struct pkp_image *image = &pkp->images.items[stream->image];
    image->pid = (uint32_t)pk_cursor_varint(fields);
    pk_cursor_varint(fields); /* the parent */
    image->started = pk_cursor_varint(fields);
    image->flags = pk_cursor_varint(fields);
    return pk_run_string(pkp->run, pkp_text(fields), &image->name, err) &&
           read_command(pkp->run, pkp_text(fields), &image->command, err);
}

bool pkp_survey_end(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    (void)err;
    struct pkp_image *image = &pkp->images.items[stream->image];
    *(pk_cursor_varint(&stream->position.fields) == PKP_END_EXIT ? &image->exited : &image->stopped) = true;
    return true;
}

bool pkp_survey_thread_name(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    uint64_t thread = pk_pair(stream->image, (uint32_t)pk_cursor_varint(&stream->position.fields));
    uint32_t time = (uint32_t)(stream->position.time_ns >> 18) + 1; /* enough for 13 days */
    pk_string_id name;
    return pk_run_string(pkp->run, pkp_text(&stream->position.fields), &name, err) &&
           (!name || time < pk_map_get(&pkp->thread_name_times, thread) ||
            (pk_map_set(&pkp->thread_names, thread, name, err) &&
             pk_map_set(&pkp->thread_name_times, thread, time, err)));
}

bool pkp_survey_frame(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    (void)err;
    struct pk_cursor *fields = &stream->position.fields;
    pk_cursor_varint(fields);
    pkp_text(fields);
    pkp_text(fields);
    pkp->has_states |= !pk_cursor_left(fields); /* a frame with a language was not reported through the C API */
    return true;
}

static void survey_event(struct pkp_import *pkp, struct pk_cursor *fields) {
    pk_cursor_varint(fields); /* the stack */
    pkp->has_states |= pk_cursor_varint(fields) != 0;
}

bool pkp_survey_tick(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    survey_event(pkp, fields);
    uint64_t clock = pk_cursor_varint(fields), amount = pk_cursor_varint(fields);
    pk_cursor_varint(fields); /* the observations */
    uint64_t flags = pk_cursor_left(fields) ? pk_cursor_varint(fields) : 0;
    const struct pkp_header *header = &pkp->reader.header;
    /* Under --wall alone, CPU ticks only say where a running thread is. */
    if (clock < PKP_CLOCKS && (clock != PKP_CLOCK_CPU || header->cpu_period_ns || !header->wall_period_ns))
        pkp->has_clock[clock] = true;
    return clock != PKP_CLOCK_CPU || pkp_unseen_see_tick(pkp, stream, amount, flags, true, err);
}

bool pkp_survey_alloc(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    (void)err;
    survey_event(pkp, &stream->position.fields);
    pkp->images.items[stream->image].allocates = true;
    return true;
}

static bool survey_record(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    const struct pkp_kind_row *row = &pkp_kinds[stream->position.kind];
    if (stream->image == PKP_NO_IMAGE && (row->survey || row->replay) && !row->of_recording)
        return pk_fail(err, PK_E_FORMAT, "a record of kind %d belongs to no process", stream->position.kind);
    return !row->survey || (row->survey(pkp, stream, err) && pkp_position_check(&stream->position, err));
}

static bool survey_stream(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pkp_position *position = &stream->position, start = *position;
    bool ok = pkp_position_next(&pkp->reader, position, err);
    stream->first_ns = position->time_ns;
    while (ok && position->kind) {
        if (survey_record(pkp, stream, err))
            ok = pkp_position_next(&pkp->reader, position, err);
        else
            ok = pk_wrap(err, "byte %" PRIu64, position->offset);
    }
    const struct pkp_header *header = &pkp->reader.header;
    if (header->version > 1 && header->command_status && position->time_ns > (int64_t)header->finish_ns &&
        stream->image != PKP_NO_IMAGE)
        pkp->images.items[stream->image].outlived = true;
    pkp_position_fini(position);
    *position = start;
    return ok;
}

/* Streams are numbered as they open, and an image opens one when it begins, so images are met in order. */
static bool list_streams(struct pkp_import *pkp, struct pk_error *err) {
    const struct pkp_span *spans = pkp->reader.spans.items;
    struct pk_map images = {0};
    bool ok = true;
    for (size_t first = 0, end = 0; ok && first < pkp->reader.spans.count; first = end) {
        while (end < pkp->reader.spans.count && spans[end].stream == spans[first].stream)
            end++;
        uint32_t number = spans[first].image;
        if (number && !pk_map_get(&images, number))
            ok = pk_vec_push(&pkp->images, (struct pkp_image){0}, err) &&
                 pk_map_set(&images, number, (uint32_t)pkp->images.count, err);
        struct pkp_stream stream = {.id = spans[first].stream,
                                    .image = number ? pk_map_get(&images, number) - 1 : PKP_NO_IMAGE,
                                    .position = {.next_span = first, .end_span = end}};
        ok = ok && pk_vec_push(&pkp->streams, stream, err);
        if (ok && number)
            pkp->images.items[stream.image].open_streams++;
    }
    pk_map_fini(&images);
    return ok;
}

static bool find_execs(struct pkp_import *pkp, struct pk_error *err) {
    struct pk_map newest = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < pkp->images.count; i++) {
        const struct pkp_image *image = &pkp->images.items[i];
        uint64_t process = pk_pair(image->pid, (uint32_t)image->started);
        uint32_t before = pk_map_get(&newest, process);
        if (before && !(image->flags & PKP_IMAGE_FORKED))
            pkp->images.items[before - 1].replaced = !pkp->images.items[before - 1].exited;
        ok = pk_map_set(&newest, process, i + 1, err);
    }
    pk_map_fini(&newest);
    return ok;
}

bool pkp_survey(struct pkp_import *pkp, struct pk_error *err) {
    if (!list_streams(pkp, err))
        return false;
    for (size_t i = 0; i < pkp->streams.count; i++)
        if (!survey_stream(pkp, &pkp->streams.items[i], err))
            return false;
    pkp->has_clock[PKP_CLOCK_CPU] |= pkp->reader.header.cpu_period_ns != 0;
    pkp->has_clock[PKP_CLOCK_WALL] |= pkp->reader.header.wall_period_ns != 0;
    return find_execs(pkp, err);
}

/* The last image of the first process. */
static const struct pkp_image *main_image(const struct pkp_import *pkp) {
    static const struct pkp_image none = {0};
    for (size_t i = 0; i < pkp->images.count; i++)
        if (pkp->images.items[i].pid == pkp->images.items[0].pid && !pkp->images.items[i].replaced)
            return &pkp->images.items[i];
    return &none;
}

static bool reached_duration(const struct pkp_import *pkp) {
    const struct pkp_header *header = &pkp->reader.header;
    return header->duration_ns && !main_image(pkp)->exited &&
           (!header->finish_ns || header->finish_ns > header->duration_ns);
}

/* Whether the recording lasted as long as the program, so that a process without an END record has died. */
static bool saw_the_end(const struct pkp_import *pkp) {
    const struct pkp_header *header = &pkp->reader.header;
    return !header->failure && !pkp->reader.cut && !reached_duration(pkp) &&
           (header->finish_ns || main_image(pkp)->exited);
}

bool pkp_image_has_ended(const struct pkp_import *pkp, const struct pkp_image *image) {
    if (image->exited || image->replaced || image->stopped)
        return !image->stopped;
    return !image->outlived && image->pid != pkp->images.items[0].pid && saw_the_end(pkp);
}

static bool was_killed(const struct pkp_header *header) {
    return header->command_status && WIFSIGNALED(header->command_status - 1);
}

static bool note_ending(struct pkp_import *pkp, struct pk_error *err) {
    const struct pkp_header *header = &pkp->reader.header;
    const struct pkp_image *main = main_image(pkp);
    struct pk_run *run = pkp->run;
    struct pk_profile *profile = pk_run_profile(run);
    profile->ending = PK_ENDING_UNKNOWN;
    if (header->failure)
        return pk_run_add_note(run, &stopped_early, PK_NOTE_VALUES(PK_STRING(strerror((int)header->failure))), err);
    if (pkp->reader.cut)
        return pk_run_add_note(run, &is_truncated, NULL, err);
    if (reached_duration(pkp)) {
        profile->duration_ns = (int64_t)header->duration_ns;
        return header->modes & PKP_MODE_ATTACHED ||
               pk_run_add_note(run, &time_limited, PK_NOTE_VALUES(PK_INT(profile->duration_ns)), err);
    }
    if (main->stopped)
        return true;
    profile->ending = main->exited && !was_killed(header) ? PK_ENDING_CLEAN : PK_ENDING_UNCLEAN;
    if (was_killed(header))
        return pk_run_add_note(run, &killed_by_signal,
                               PK_NOTE_VALUES(PK_INT(WTERMSIG(header->command_status - 1)),
                                              PK_STRING(strsignal(WTERMSIG(header->command_status - 1)))),
                               err);
    return main->exited || !header->command_status ||
           pk_run_add_note(run, &no_exit_handlers, PK_NOTE_VALUES(PK_INT(WEXITSTATUS(header->command_status - 1))),
                           err);
}

/* Adds nothing for a count of 0. */
static bool note_count(struct pk_run *run, const struct pk_note_kind *kind, uint64_t count, struct pk_error *err) {
    return !count || pk_run_add_note(run, kind, PK_NOTE_VALUES(PK_INT(count)), err);
}

static bool note_processes(struct pkp_import *pkp, struct pk_error *err) {
    uint64_t unclean = 0, own_malloc = 0;
    for (size_t i = 0; i < pkp->images.count; i++) {
        const struct pkp_image *image = &pkp->images.items[i];
        unclean += image->allocates && !image->exited && !image->replaced && pkp_image_has_ended(pkp, image);
        own_malloc += image->flags & PKP_IMAGE_OWN_MALLOC && pkp->reader.header.heap_interval;
    }
    return note_count(pkp->run, &unseen_malloc, own_malloc, err) &&
           (!unclean || pk_run_add_note(pkp->run, &unclean_children, PK_NOTE_VALUES(PK_INT(unclean)), err));
}

bool pkp_describe(struct pkp_import *pkp, struct pk_error *err) {
    const struct pkp_header *header = &pkp->reader.header;
    struct pk_run *run = pkp->run;
    struct pk_profile *profile = pk_run_profile(run);
    profile->command = pkp->images.count ? pkp->images.items[0].command : 0;
    profile->start_ns = (int64_t)header->start_unix_ns;
    profile->duration_ns = (int64_t)header->finish_ns;
    return note_ending(pkp, err) && pkp_note_missing_processes(pkp, err) && note_processes(pkp, err) &&
           (!(header->control & PKP_WAS_PAUSED) || pk_run_add_note(run, &partly_paused, NULL, err)) &&
           (!header->lost_events ||
            pk_run_add_note(run, &dropped_events, PK_NOTE_VALUES(PK_INT(header->lost_events)), err)) &&
           (pkp->unseen_cpu_ns <= pkp->cpu_ns / 10 || pk_run_add_note(run, &unseen_time, NULL, err)) &&
           (!pkp->cut_stacks || pk_run_add_note(run, &deep_stacks, PK_NOTE_VALUES(PK_INT(header->max_depth)), err)) &&
           note_count(run, &unknown_frees, header->unknown_frees, err) &&
           note_count(run, &unreported_frees, header->unreported_frees, err);
}
