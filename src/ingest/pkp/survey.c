/* The first pass over a .pkp file, and what it tells of how far to trust the profile. */
#include "ingest/pkp/pkp.h"

#include <inttypes.h>
#include <sys/wait.h>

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
    uint32_t tid = (uint32_t)pk_cursor_varint(&stream->position.fields);
    pk_string_id name;
    return pk_run_string(pkp->run, pkp_text(&stream->position.fields), &name, err) &&
           (!name || pk_map_set(&pkp->thread_names, pk_pair(stream->image, tid), name, err));
}

bool pkp_survey_frame(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    (void)stream, (void)err;
    pkp->has_states = true;
    return true;
}

static void survey_event(struct pkp_import *pkp, struct pk_cursor *fields) {
    pk_cursor_varint(fields); /* the stack */
    pkp->has_states |= pk_cursor_varint(fields) != 0;
}

bool pkp_survey_tick(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    (void)err;
    survey_event(pkp, &stream->position.fields);
    uint64_t clock = pk_cursor_varint(&stream->position.fields);
    if (clock < PKP_CLOCKS)
        pkp->has_clock[clock] = true;
    return true;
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
    return image->pid != pkp->images.items[0].pid && saw_the_end(pkp);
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
        return pk_run_note(run, NULL, err, "The recording stopped early, while the program went on: %s.",
                           strerror((int)header->failure));
    if (pkp->reader.cut)
        return pk_run_note(run, NULL, err, "The file is truncated, so events are missing.");
    if (reached_duration(pkp)) {
        profile->duration_ns = (int64_t)header->duration_ns;
        return pk_run_note(run, NULL, err, "The recording covers at most the program's first %s.",
                           pk_format_amount(pk_weight_of(profile->duration_ns), PK_UNIT_NS).text);
    }
    if (main->stopped)
        return true;
    profile->ending = main->exited && !was_killed(header) ? PK_ENDING_CLEAN : PK_ENDING_UNCLEAN;
    if (was_killed(header))
        return pk_run_note(run, NULL, err, "The program was killed by signal %d (%s).",
                           WTERMSIG(header->command_status - 1), strsignal(WTERMSIG(header->command_status - 1)));
    return main->exited || !header->command_status ||
           pk_run_note(run, "live", err,
                       "The program ended with status %d but ran no exit handlers, as after _exit, which some shells "
                       "always use.",
                       WEXITSTATUS(header->command_status - 1));
}

/* Says `text` of the heap's measures, with a count after it, unless that is 0. */
static bool note_heap_count(struct pk_run *run, const char *text, uint64_t count, struct pk_error *err) {
    static const char *const concerned[] = {PK_UNIT_BYTES, "allocs", "live-objects", "temporary"};
    for (size_t i = 0; count && i < PK_COUNT(concerned); i++)
        if (!pk_run_note(run, concerned[i], err, "%s: %" PRIu64 ".", text, count))
            return false;
    return true;
}

static bool note_processes(struct pkp_import *pkp, struct pk_error *err) {
    uint64_t unclean = 0, own_malloc = 0;
    for (size_t i = 0; i < pkp->images.count; i++) {
        const struct pkp_image *image = &pkp->images.items[i];
        unclean += image->allocates && !image->exited && !image->replaced && pkp_image_has_ended(pkp, image);
        own_malloc += image->flags & PKP_IMAGE_OWN_MALLOC && pkp->reader.header.heap_interval;
    }
    return note_heap_count(pkp->run, "Processes whose executable has its own malloc, which cannot be seen", own_malloc,
                           err) &&
           (!unclean || pk_run_note(pkp->run, "live", err,
                                    "Child processes that did not exit cleanly, so that what they held need not be "
                                    "a leak: %" PRIu64 ".",
                                    unclean));
}

bool pkp_describe(struct pkp_import *pkp, struct pk_error *err) {
    const struct pkp_header *header = &pkp->reader.header;
    struct pk_run *run = pkp->run;
    struct pk_profile *profile = pk_run_profile(run);
    profile->command = pkp->images.count ? pkp->images.items[0].command : 0;
    profile->start_ns = (int64_t)header->start_unix_ns;
    profile->duration_ns = (int64_t)header->finish_ns;
    return note_ending(pkp, err) && note_processes(pkp, err) &&
           (!(header->control & PKP_WAS_PAUSED) ||
            pk_run_note(run, NULL, err, "The recording was paused for part of the time.")) &&
           (!header->lost_events ||
            pk_run_note(run, NULL, err, "Blocks or threads dropped for lack of memory or timers: %" PRIu64 ".",
                        header->lost_events)) &&
           (pkp->unseen_cpu_ns <= pkp->cpu_ns / 10 ||
            pk_run_note(run, "cpu", err,
                        "Time that no tick saw, in short threads or while loading, is charged to the thread's start "
                        "routine or to _start.")) &&
           (!pkp->cut_stacks ||
            pk_run_note(run, NULL, err, "Stacks deeper than %" PRIu32 " frames were cut, and start at [truncated].",
                        header->max_depth)) &&
           note_heap_count(run, "Double frees and frees of unknown blocks, which were ignored", header->unknown_frees,
                           err) &&
           note_heap_count(run, "Blocks taken as freed because their address was allocated again",
                           header->unreported_frees, err);
}
