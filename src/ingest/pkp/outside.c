#include "ingest/pkp/outside.h"

#include "ingest/kit/names.h"
#include "ingest/pkp/memory.h"
#include "symbol/kernel_frames.h"

#include <stdio.h>

static const struct pk_note_kind no_heap = {
    "outside.no-heap", PK_NOTE_HINT,
    .wording = "This was recorded from outside, since {}. So it has no measures of the heap or of locks; --by=touched "
               "shows what brought memory into RAM."};
static const struct pk_note_kind older_blocks = {
    "outside.older-blocks", PK_NOTE_CAUTION,
    .wording = "Blocks that were allocated before the recording began are not seen, nor are those of child processes.",
    .concerns = PK_CONCERNS_HEAP};
static const struct pk_note_kind older_children = {
    "outside.older-children", PK_NOTE_CAUTION,
    .wording = "Child processes that were running before the recording began are not in it. Each needs its own --pid."};
static const struct pk_note_kind traced = {
    "outside.traced", PK_NOTE_HINT,
    .wording = "Perf events could not be used ({}), so threads were sampled with ptrace.", .concerns = "cpu"};
static const struct pk_note_kind rough_faults = {
    "outside.rough-faults", PK_NOTE_SERIOUS,
    .wording = "Without perf events ({}) a page fault is charged to where its thread is some milliseconds later, which "
               "shows the phase of a program and not the line. A huge page counts as a small one.",
    .concerns = "touched"};
static const struct pk_note_kind kernel_row = {
    "outside.kernel-row", PK_NOTE_HINT,
    .wording = "[kernel] is the time in system calls and page faults. It has stacks only for root, or where "
               "kernel.perf_event_paranoid is below 2, only with perf events, and not in Python.",
    .concerns = "cpu"};
static const struct pk_note_kind unseen_time = {
    "outside.unseen-time", PK_NOTE_CAUTION,
    .wording = "[unseen] is {ns} that the kernel counted and no sample saw, as in threads and processes that ran only "
               "briefly. A higher --cpu rate sees more of it.",
    .concerns = "cpu"};
static const struct pk_note_kind unseen_faults = {
    "outside.unseen-faults", PK_NOTE_CAUTION,
    .wording = "[unseen] is {bytes} of page faults that the kernel counted and no sample saw: in short processes, from "
               "a disk, or inside system calls such as read where the kernel may not be sampled.",
    .concerns = "touched"};
static const struct pk_note_kind unseen_growth = {
    "outside.unseen-growth", PK_NOTE_SERIOUS,
    .wording = "Resident memory grew by {bytes} more than the sampled faults explain, which is in [unseen]. One fault "
               "can bring in much, as with huge pages and mapped files.",
    .concerns = "touched"};
static const struct pk_note_kind lost_records = {
    "outside.lost-records", PK_NOTE_CAUTION,
    .wording = "The kernel dropped {count} sample{s}, since profkit did not read them in time. They are in [unseen]."};
static const struct pk_note_kind refused_stops = {
    "outside.refused-stops", PK_NOTE_CAUTION,
    .wording = "ptrace was refused {count} time{s}, as it is for a setuid program, one that a debugger holds, "
               "or one that is just ending."};
static const struct pk_note_kind spared_stops = {
    "outside.spared-stops", PK_NOTE_CAUTION,
    .wording = "A thread with child processes was left out of {count} sample{s}, since stopping it could have made "
               "another thread's wait fail. That time is in [unseen]."};
static const struct pk_note_kind foreign_stops = {
    "outside.32-bit", PK_NOTE_SERIOUS,
    .wording = "A 32-bit program was not sampled, since ptrace could have cut its system calls short. Its time is in "
               "[unseen]. Perf events can sample it."};
static const struct pk_note_kind cut_stacks = {
    "outside.cut-stacks", PK_NOTE_CAUTION,
    .wording =
        "Stacks deeper than {count} frames, or too large to be copied whole, were cut, and start at [truncated]."};

struct pkp_outside {
    uint64_t denial, lost, refusals, spared, foreign;
    bool has_older_children, has_touched;
    struct pk_kernel_frames kernel;
    uint32_t touched_measure;
    double touched_bytes, unsampled_ns[2], unseen_bytes;
};

static bool prepare(struct pkp_import *pkp, struct pk_error *err) {
    return pkp->outside || pk_array_new(pkp->outside, 1, err);
}

bool pkp_survey_outside(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    if (!prepare(pkp, err))
        return false;
    pkp->outside->denial = pk_cursor_varint(&stream->position.fields);
    pkp->outside->has_older_children = pk_cursor_varint(&stream->position.fields);
    return true;
}

bool pkp_survey_kernel(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    if (!prepare(pkp, err))
        return false;
    struct pk_kernel_identity *kernel = &pkp->outside->kernel.recorded;
    kernel->text_start = pk_cursor_varint(&stream->position.fields);
    struct pk_text build_id = pkp_text(&stream->position.fields);
    snprintf(kernel->build_id, sizeof kernel->build_id, "%.*s", PK_QUOTE(build_id));
    return true;
}

bool pkp_survey_missed(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    if (!prepare(pkp, err))
        return false;
    pkp->outside->lost = pk_cursor_varint(&stream->position.fields);
    pkp->outside->refusals = pk_cursor_varint(&stream->position.fields);
    pkp->outside->spared = pk_cursor_varint(&stream->position.fields);
    pkp->outside->foreign = pk_cursor_left(&stream->position.fields) ? pk_cursor_varint(&stream->position.fields) : 0;
    return true;
}

static bool begin(struct pkp_import *pkp, struct pk_error *err) {
    if (!prepare(pkp, err))
        return false;
    struct pkp_outside *outside = pkp->outside;
    outside->has_touched = pkp->reader.header.modes & PKP_MODE_FAULTS;
    return !outside->has_touched ||
           pk_run_measure(pkp->run, "touched", PK_UNIT_BYTES, PK_SAMPLED, &outside->touched_measure, err);
}

bool pkp_push_kernel(struct pkp_import *pkp, uint64_t address, pk_stack_id *stack, struct pk_error *err) {
    return pk_kernel_frames_push(&pkp->outside->kernel, pkp->run, address, stack, err);
}

bool pkp_replay_touch(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    uint64_t stack_id = pk_cursor_varint(fields), faults = pk_cursor_varint(fields), bytes;
    if (__builtin_mul_overflow(faults, pk_cursor_varint(fields), &bytes))
        return pk_fail(err, PK_E_FORMAT, "the size of some page faults is impossible");
    pk_weight weight = pk_weight_of_unsigned(bytes);
    const struct pk_tick tick = {pkp->outside->touched_measure, weight, pk_noise_of_ticks(1, weight)};
    pkp->outside->touched_bytes += (double)bytes;
    pk_stack_id stack;
    pk_labels_id labels;
    return !pkp->outside->has_touched ||
           (pkp_stack_of(pkp, stream, stack_id, false, &stack, err) && pkp_labels_of(pkp, stream, 0, 0, &labels, err) &&
            pk_events_tick(pkp->events, stream->position.time_ns, stack, labels, &tick, 1, err));
}

static bool find_row(struct pk_run *run, bool is_kernel, pk_stack_id *stack, struct pk_error *err) {
    struct pk_frame unseen = {.kind = PK_FRAME_SYNTHETIC};
    pk_frame_id frame;
    return (is_kernel ? pk_kernel_frame(run, &frame, err)
                      : pk_run_string(run, pk_text_of("[unseen]"), &unseen.function, err) &&
                            pk_run_frame(run, unseen, &frame, err)) &&
           pk_run_push(run, stack, frame, err);
}

static bool find_owner(struct pkp_import *pkp, struct pkp_stream *stream, bool of_thread, pk_labels_id *labels,
                       struct pk_error *err) {
    if (stream->image == PKP_NO_IMAGE)
        return true;
    const struct pkp_image *image = &pkp->images.items[stream->image];
    return of_thread ? pkp_labels_of(pkp, stream, 0, 0, labels, err)
                     : pk_name_numbered_owner(pkp->run, labels, PK_LABEL_PROCESS,
                                              pk_text_of(pk_run_text(pkp->run, image->name)), "", image->pid, err);
}

bool pkp_replay_unsampled(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pkp_outside *outside = pkp->outside;
    struct pk_cursor *fields = &stream->position.fields;
    bool is_kernel = pk_cursor_varint(fields) == PKP_UNSAMPLED_KERNEL, of_thread = pk_cursor_varint(fields);
    uint64_t cpu_ns = pk_cursor_varint(fields), bytes = pk_cursor_varint(fields);
    uint64_t period_ns = pkp->reader.header.cpu_period_ns;
    struct pk_tick ticks[2];
    size_t count = 0;
    if (cpu_ns && period_ns) { /* it is what the samples leave over, so it is as noisy as they are */
        pk_weight weight = pk_weight_of_unsigned(cpu_ns);
        ticks[count++] = (struct pk_tick){pkp->clock_measures[PKP_CLOCK_CPU], weight,
                                          pk_noise_of_ticks(1 + (cpu_ns - 1) / period_ns, weight)};
        outside->unsampled_ns[is_kernel ? PKP_UNSAMPLED_KERNEL : PKP_UNSAMPLED_UNSEEN] += (double)cpu_ns;
    }
    if (bytes && outside->has_touched) {
        pk_weight weight = pk_weight_of_unsigned(bytes);
        ticks[count++] = (struct pk_tick){outside->touched_measure, weight, pk_noise_of_ticks(1, weight)};
        outside->unseen_bytes += (double)bytes;
    }
    pk_stack_id stack = 0;
    pk_labels_id labels = 0;
    return !count || (find_row(pkp->run, is_kernel, &stack, err) && find_owner(pkp, stream, of_thread, &labels, err) &&
                      pk_events_tick(pkp->events, stream->position.time_ns, stack, labels, ticks, count, err));
}

#define NOTE_IF(condition, kind, values) (!(condition) || pk_run_add_note(pkp->run, &(kind), values, err))

static bool note_remainders(struct pkp_import *pkp, struct pk_error *err) {
    const struct pkp_outside *outside = pkp->outside;
    double kernel_ns = outside->unsampled_ns[PKP_UNSAMPLED_KERNEL],
           unseen_ns = outside->unsampled_ns[PKP_UNSAMPLED_UNSEEN];
    double tenth_ns = (pkp->cpu_ns + kernel_ns + unseen_ns) / 10;
    return NOTE_IF(kernel_ns > tenth_ns, kernel_row, NULL) &&
           NOTE_IF(unseen_ns > tenth_ns, unseen_time, PK_NOTE_VALUES(PK_REAL(unseen_ns))) &&
           NOTE_IF(outside->unseen_bytes > outside->touched_bytes / 9, unseen_faults,
                   PK_NOTE_VALUES(PK_REAL(outside->unseen_bytes))) &&
           NOTE_IF(outside->lost, lost_records, PK_NOTE_VALUES(PK_INT(outside->lost))) &&
           NOTE_IF(outside->spared, spared_stops, PK_NOTE_VALUES(PK_INT(outside->spared))) &&
           NOTE_IF(outside->foreign, foreign_stops, NULL) &&
           NOTE_IF(outside->refusals, refused_stops, PK_NOTE_VALUES(PK_INT(outside->refusals)));
}

/* Whatever became resident was touched. */
static bool check_touched(struct pkp_import *pkp, struct pk_error *err) {
    enum { NOTABLE_BYTES = 16 << 20 };
    const struct pkp_outside *outside = pkp->outside;
    const struct pkp_memory *memory = pkp->memory;
    double grown = (double)(memory->highest_bytes - memory->first_bytes);
    double missing = grown - outside->touched_bytes - outside->unseen_bytes;
    if (!outside->has_touched || pkp->reader.header.control & PKP_WAS_PAUSED || missing < NOTABLE_BYTES + grown / 10)
        return true;
    pk_weight weight = pk_weight_of((int64_t)missing);
    pk_stack_id stack = 0;
    return find_row(pkp->run, false, &stack, err) &&
           pk_events_tick(pkp->events, memory->highest_ns, stack, 0,
                          &(struct pk_tick){outside->touched_measure, weight, pk_noise_of_ticks(1, weight)}, 1, err) &&
           pk_run_add_note(pkp->run, &unseen_growth, PK_NOTE_VALUES(PK_REAL(missing)), err);
}

static const char *obstacle_of(uint64_t modes) {
    return modes & PKP_MODE_GO        ? "a Go program does not allocate with malloc"
           : modes & PKP_MODE_STATIC  ? "the program is statically linked and cannot load the sampler"
           : modes & PKP_MODE_FOREIGN ? "the program has another word size or C library than the sampler"
                                      : NULL;
}

static bool finish(struct pkp_import *pkp, struct pk_error *err) {
    struct pkp_header *header = &pkp->reader.header;
    const struct pkp_outside *outside = pkp->outside;
    const char *denial = strerror((int)outside->denial), *obstacle = obstacle_of(header->modes);
    bool is_outside = header->modes & PKP_MODE_OUTSIDE, is_attached = header->modes & PKP_MODE_ATTACHED;
    bool was_cut = is_outside && pkp->cut_stacks;
    if (was_cut)
        pkp->cut_stacks = 0;
    if (is_attached) /* the older blocks are unknown */
        header->unknown_frees = 0;
    return NOTE_IF(obstacle, no_heap, PK_NOTE_VALUES(PK_STRING(obstacle))) &&
           NOTE_IF(is_attached && header->heap_interval, older_blocks, NULL) &&
           NOTE_IF(outside->has_older_children, older_children, NULL) &&
           NOTE_IF(outside->denial && is_outside, traced, PK_NOTE_VALUES(PK_STRING(denial))) &&
           NOTE_IF(outside->denial && outside->has_touched, rough_faults, PK_NOTE_VALUES(PK_STRING(denial))) &&
           NOTE_IF(was_cut, cut_stacks, PK_NOTE_VALUES(PK_INT(header->max_depth))) && note_remainders(pkp, err) &&
           check_touched(pkp, err) && pk_kernel_frames_finish(&outside->kernel, pkp->run, err);
}

static void fini(struct pkp_import *pkp) {
    if (pkp->outside)
        pk_kernel_frames_fini(&pkp->outside->kernel);
    free(pkp->outside);
}

const struct pkp_part pkp_part_outside = {.begin = begin, .finish = finish, .fini = fini};
