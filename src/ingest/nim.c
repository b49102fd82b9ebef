/* Nim's profile_results.txt, from the nimprof module: the heaviest stacks, each an "Entry:" line and its frames, leaf
 * first. */
#include "ingest/kit/importer.h"
#include "ingest/kit/lines.h"

#include <inttypes.h>

static const struct pk_note_kind top_allocations = {
    "nim.top-allocations", PK_NOTE_CAUTION,
    .wording = "Nim lists only the top entries: {} of {} stacks. This is a memory profile: a weight is the bytes of "
               "the allocations sampled, one in 50,000."};
static const struct pk_note_kind top_samples = {
    "nim.top-samples", PK_NOTE_CAUTION,
    .wording = "Nim lists only the top entries: {} of {} stacks, with {} of {} samples."};

#define TITLE "total executions of each stack trace:"

/* nimprof stops after this many entries, and leaves out those of weight 1. */
enum { MOST_LISTED = 101 };

struct entry {
    uint64_t rank, weight;
    pk_stack_id stack;
};

struct reader {
    struct pk_run *run;
    PK_VEC(struct entry) entries;
    PK_VEC(pk_frame_id) frames; /* of the newest entry */
    uint64_t stacks, taken;     /* all that the profiler saw, listed or not */
    pk_weight listed;
};

static bool sniff(struct pk_text head) {
    return pk_text_is(pk_lines_take(&head), TITLE);
}

static bool finish_entry(struct reader *reader, struct pk_error *err) {
    while (reader->frames.count) {
        struct entry *entry = &reader->entries.items[reader->entries.count - 1];
        if (!pk_run_push(reader->run, &entry->stack, reader->frames.items[--reader->frames.count], err))
            return false;
    }
    return true;
}

/* "1/21 Calls: 36/92 = 39.13% [sum: 36; 36/92 = 39.13%]" */
static bool read_entry(struct reader *reader, struct pk_text rest, struct pk_error *err) {
    struct entry entry = {0};
    if (!pk_text_take_decimal(&rest, &entry.rank) || !pk_text_take(&rest, "/") ||
        !pk_text_take_decimal(&rest, &reader->stacks) || !pk_text_take(&rest, "Calls:") ||
        !pk_text_take_decimal(&rest, &entry.weight) || !pk_text_take(&rest, "/") ||
        !pk_text_take_decimal(&rest, &reader->taken) || !pk_text_ends(rest, "]"))
        return pk_fail(err, PK_E_FORMAT, "expected 'Entry: I/N Calls: N/TOTAL = ... [sum: ...]'");
    if (reader->entries.count == PK_MAX_SAMPLES)
        return pk_fail(err, PK_E_LIMIT, "more than %u entries, which is the limit", PK_MAX_SAMPLES);
    reader->listed += pk_weight_of_unsigned(entry.weight);
    return finish_entry(reader, err) && pk_vec_push(&reader->entries, entry, err);
}

/* "FILE: PROC 58/92 = 63.04%". The figures are those of every procedure with this name, not of this stack. */
static bool read_frame(struct reader *reader, struct pk_text line, struct pk_error *err) {
    struct pk_text name = line;
    bool whole = pk_text_ends(line, "%") && reader->entries.count;
    for (int words = 0; whole && words < 3; words++) {
        const char *space = memrchr(name.at, ' ', name.length);
        whole = space && (words != 1 || space[1] == '=');
        if (whole)
            name = pk_text_between(name.at, space);
    }
    if (!whole)
        return pk_fail(err, PK_E_FORMAT, "expected an entry or 'FILE: PROC N/TOTAL = P%%', not '%.*s'", PK_QUOTE(line));
    if (reader->frames.count == PK_MAX_DEPTH)
        return pk_fail(err, PK_E_LIMIT, "a stack is deeper than %d frames, which is the limit", PK_MAX_DEPTH);
    struct pk_frame frame = {0};
    const char *colon = pk_text_find(name, ": "); /* older versions of Nim name no file */
    if (colon) {
        struct pk_text file = pk_text_between(name.at, colon);
        name = pk_text_after(name, file.length + 2);
        if (!pk_text_is(file, "...") && !pk_run_string(reader->run, file, &frame.file, err))
            return false;
    }
    pk_frame_id id;
    return pk_run_string(reader->run, name, &frame.function, err) && pk_run_frame(reader->run, frame, &id, err) &&
           pk_vec_push(&reader->frames, id, err);
}

static bool read_lines(struct reader *reader, struct pk_input *input, struct pk_error *err) {
    struct pk_text line;
    if (!pk_lines_next(input, &line, err))
        return false;
    if (!pk_text_is(line, TITLE))
        return pk_fail(err, PK_E_FORMAT, "expected '" TITLE "'");
    while (pk_lines_next(input, &line, err)) {
        if (!line.at)
            return true;
        if (!(pk_text_take(&line, "Entry: ") ? read_entry(reader, line, err) : read_frame(reader, line, err)))
            return false;
    }
    return false;
}

/* The file has no trailer, but its figures show most cuts: each stack that a whole file leaves out has one sample. */
static bool check_whole(const struct reader *reader, bool are_sizes, struct pk_error *err) {
    if (!reader->entries.count)
        return pk_fail(err, PK_E_FORMAT, "it lists no stacks: the program ran too briefly, or the file is truncated");
    uint64_t rank = reader->entries.items[reader->entries.count - 1].rank;
    pk_weight unlisted = pk_weight_of_unsigned(reader->stacks) - pk_weight_of_unsigned(rank);
    bool entries_missing = rank < MOST_LISTED && unlisted > 0 &&
                           (are_sizes || reader->listed + unlisted < pk_weight_of_unsigned(reader->taken));
    if (entries_missing || !reader->frames.count)
        return pk_fail(err, PK_E_FORMAT, "the file is truncated: it stops in entry %" PRIu64 " of %" PRIu64, rank,
                       reader->stacks);
    return true;
}

static bool add_notes(const struct reader *reader, bool are_sizes, struct pk_error *err) {
    if (are_sizes)
        return pk_run_add_note(reader->run, &top_allocations,
                               PK_NOTE_VALUES(PK_INT(reader->entries.count), PK_INT(reader->stacks)), err);
    return pk_run_add_note(reader->run, &top_samples,
                           PK_NOTE_VALUES(PK_INT(reader->entries.count), PK_INT(reader->stacks),
                                          PK_INT(pk_weight_round(reader->listed)), PK_INT(reader->taken)),
                           err);
}

static bool add_samples(struct reader *reader, struct pk_error *err) {
    /* With -d:memProfiler the weights are sizes, while the total still counts samples. */
    bool are_sizes = reader->listed > pk_weight_of_unsigned(reader->taken);
    uint32_t measure, sample;
    if (!check_whole(reader, are_sizes, err) || !finish_entry(reader, err) ||
        !pk_run_measure(reader->run, "samples", PK_UNIT_COUNT, are_sizes ? PK_UNKNOWN : PK_SAMPLED, &measure, err))
        return false;
    for (size_t i = 0; i < reader->entries.count; i++) {
        struct entry entry = reader->entries.items[i];
        pk_weight weight = pk_weight_of_unsigned(entry.weight);
        struct pk_noise noise = are_sizes ? PK_NO_NOISE : pk_noise_of_ticks(entry.weight, weight);
        if (!pk_run_sample(reader->run, entry.stack, 0, &sample, err) ||
            !pk_run_add(reader->run, sample, measure, weight, noise, err))
            return false;
    }
    return add_notes(reader, are_sizes, err);
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.run = import->run};
    bool ok =
        (read_lines(&reader, import->input, err) || pk_wrap_line(import->input, err)) && add_samples(&reader, err);
    pk_vec_free(&reader.entries);
    pk_vec_free(&reader.frames);
    return ok;
}

const struct pk_importer pk_importer_nim = {.name = "nim",
                                            .description = "Nim's profile_results.txt",
                                            .extensions = "profile_results",
                                            .sniff = sniff,
                                            .load = load};
