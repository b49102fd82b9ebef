/* gperftools' binary CPU profile: a header, records and a trailer, all in the writer's words, then its maps as text.
 * `pprof --raw` puts the names of its addresses before it, and leaves out the period, the trailer and the maps. */
#include "base/containers/map.h"
#include "base/io/cursor.h"
#include "ingest/kit/lines.h"
#include "ingest/kit/mapped_stacks.h"
#include "ingest/kit/names.h"

#include <inttypes.h>

static const struct pk_note_kind unfinished_file = {
    "gperftools.unfinished-file", PK_NOTE_SERIOUS,
    .wording = "The profiler did not finish this file, so samples are missing: the program was killed or still runs,"
               " or the file is truncated."};

enum { HEADER_WORDS = 5 };

struct reader {
    const struct pk_import *import;
    struct pk_cursor layout; /* only its word size and byte order */
    uint64_t period_us;
    struct pk_mapped_stacks stacks;
    PK_VEC(uint64_t) ticks; /* by stack */
    bool is_named;
    struct pk_map names;        /* by address: one more than an index of `frames` */
    PK_VEC(pk_frame_id) frames; /* those of each address, outermost first, and then 0 */
};

static struct pk_cursor words_of(const struct reader *reader, struct pk_text bytes) {
    struct pk_cursor cur = pk_cursor_over(bytes, 0);
    cur.word_bytes = reader->layout.word_bytes;
    cur.big_endian = reader->layout.big_endian;
    return cur;
}

/* The header is 0, 3, 0, the period, 0, which only one word size and byte order can fit. */
static bool parse_header(struct reader *reader, struct pk_text head) {
    for (int i = 0; i < 4; i++) {
        reader->layout = (struct pk_cursor){.word_bytes = i < 2 ? 8 : 4, .big_endian = i % 2};
        struct pk_cursor cur = words_of(reader, head);
        uint64_t words[HEADER_WORDS];
        for (int j = 0; j < HEADER_WORDS; j++)
            words[j] = pk_cursor_word(&cur);
        reader->period_us = words[3];
        if (!words[0] && words[1] == 3 && !words[2] && !words[4])
            return true;
    }
    return false;
}

static bool sniff(struct pk_text head) {
    struct reader reader;
    return pk_text_starts(head, "--- symbol") || parse_header(&reader, head);
}

/* "0xADDRESS NAME<START>--INLINED" */
static bool read_name(struct reader *reader, struct pk_text line, struct pk_error *err) {
    enum { START_LENGTH = 18 };
    struct pk_run *run = reader->import->run;
    uint64_t address;
    if (pk_text_take(&line, "binary="))
        return pk_run_string(run, line, &pk_run_profile(run)->command, err);
    if (!pk_text_take_hex(&line, &address))
        return pk_fail(err, PK_E_FORMAT, "expected an address and its name, found '%.*s'", PK_QUOTE(line));
    bool ok = pk_map_set(&reader->names, address, (uint32_t)reader->frames.count + 1, err);
    line = pk_text_trim(line);
    for (struct pk_frame frame = {0}; ok && line.length; frame.inlined = true) {
        const char *dashes = pk_text_find(line, "--");
        bool is_operator = dashes && pk_text_ends(pk_text_between(line.at, dashes), "operator");
        dashes = is_operator ? pk_text_find(pk_text_between(dashes + 2, line.at + line.length), "--") : dashes;
        struct pk_text name = dashes ? pk_text_between(line.at, dashes) : line;
        line = pk_text_after(line, name.length + (dashes ? 2 : 0));
        if (name.length > START_LENGTH && pk_text_ends(name, ">") &&
            pk_text_starts(pk_text_after(name, name.length - START_LENGTH), "<0000"))
            name.length -= START_LENGTH;
        pk_frame_id id;
        ok = pk_run_string(run, name, &frame.function, err) && pk_run_frame(run, frame, &id, err) &&
             pk_vec_push(&reader->frames, id, err);
    }
    return ok && pk_vec_push(&reader->frames, 0, err) &&
           (reader->frames.count <= PK_MAX_NODES ||
            pk_fail(err, PK_E_LIMIT, "more than %u names, which is the limit", PK_MAX_NODES));
}

static bool read_names(struct reader *reader, struct pk_error *err) {
    struct pk_input *input = reader->import->input;
    struct pk_text line;
    if (!pk_input_peek(input, strlen("--- symbol"), &line, err))
        return false;
    reader->is_named = pk_text_starts(line, "--- symbol");
    while (reader->is_named && pk_lines_next(input, &line, err)) {
        if (!line.at)
            return pk_fail(err, PK_E_FORMAT, "the file is truncated: it has names, but no profile");
        if (pk_text_is(line, "--- profile"))
            return true;
        if (pk_text_starts(line, "--- ") && !pk_text_is(line, "--- symbol"))
            return pk_fail(
                err, PK_E_FORMAT,
                "only CPU profiles are read in the form of `pprof --raw`. Import the original, with --binary");
        if (!pk_text_starts(line, "---") && !read_name(reader, line, err))
            return pk_wrap_line(input, err);
    }
    return !reader->is_named;
}

static bool find_named_stack(const struct reader *reader, size_t index, pk_stack_id *stack, struct pk_error *err) {
    const struct pk_mapped_stacks *stacks = &reader->stacks;
    struct pk_run *run = reader->import->run;
    bool ok = true;
    *stack = 0;
    for (size_t i = stacks->ends.items[index]; ok && i > (index ? stacks->ends.items[index - 1] : 0); i--) {
        uint32_t at = pk_map_get(&reader->names, stacks->addresses.items[i - 1]);
        struct pk_frame frame = {0};
        pk_frame_id id;
        ok = at || (pk_name_address(run, &frame, PK_AT_ADDRESS, stacks->addresses.items[i - 1], err) &&
                    pk_run_frame(run, frame, &id, err) && pk_run_push(run, stack, id, err));
        for (; ok && at && reader->frames.items[at - 1]; at++)
            ok = pk_run_push(run, stack, reader->frames.items[at - 1], err);
    }
    return ok;
}

static bool take_words(const struct reader *reader, size_t count, struct pk_cursor *cur, struct pk_error *err) {
    struct pk_text bytes;
    size_t wanted = count * reader->layout.word_bytes;
    if (!pk_input_peek(reader->import->input, wanted, &bytes, err))
        return false;
    if (bytes.length < wanted)
        return pk_fail(err, PK_E_FORMAT, "the file is truncated");
    *cur = words_of(reader, (struct pk_text){bytes.at, wanted});
    pk_input_skip(reader->import->input, wanted);
    return true;
}

static bool read_record(struct reader *reader, bool *is_trailer, struct pk_error *err) {
    struct pk_cursor cur;
    if (!take_words(reader, 2, &cur, err))
        return false;
    uint64_t ticks = pk_cursor_word(&cur), depth = pk_cursor_word(&cur), leaf = 0;
    if (depth > PK_MAX_DEPTH)
        return pk_fail(err, PK_E_LIMIT, "a stack of %" PRIu64 " frames is deeper than %d", depth, PK_MAX_DEPTH);
    if (!take_words(reader, depth, &cur, err))
        return false;
    for (uint64_t i = 0; i < depth; i++) {
        uint64_t address = pk_cursor_word(&cur);
        /* The first address is the interrupted instruction, which some unwinders give twice. The rest follow calls. */
        if (i == 0)
            leaf = address;
        if ((i != 1 || address != leaf) &&
            !pk_mapped_add_address(&reader->stacks, address - (i && address && !reader->is_named), err))
            return false;
    }
    if ((*is_trailer = !ticks && depth == 1 && !leaf)) {
        reader->stacks.addresses.count--;
        return true;
    }
    return pk_mapped_end_stack(&reader->stacks, err) && pk_vec_push(&reader->ticks, ticks, err);
}

static bool read_records(struct reader *reader, struct pk_error *err) {
    struct pk_input *input = reader->import->input;
    struct pk_text rest;
    struct pk_cursor header;
    if (!pk_input_peek(input, HEADER_WORDS * sizeof(uint64_t), &rest, err))
        return false;
    if (!parse_header(reader, rest))
        return pk_fail(err, PK_E_FORMAT, "byte 0: expected the header of a gperftools CPU profile");
    if (!take_words(reader, HEADER_WORDS, &header, err))
        return pk_wrap(err, "byte 0");
    if (!reader->period_us || reader->period_us > UINT32_MAX)
        return pk_fail(err, PK_E_FORMAT, "byte 0: %" PRIu64 " microseconds is no sampling period", reader->period_us);
    for (bool is_trailer = false; !is_trailer;) {
        uint64_t offset = pk_input_offset(input);
        if (!pk_input_peek(input, 1, &rest, err))
            return false;
        if (!rest.length && reader->is_named)
            return true;
        if (!rest.length) {
            pk_run_profile(reader->import->run)->ending = PK_ENDING_UNCLEAN;
            return pk_run_add_note(reader->import->run, &unfinished_file, NULL, err);
        }
        if (!read_record(reader, &is_trailer, err))
            return pk_wrap(err, "byte %" PRIu64, offset);
    }
    return true;
}

static bool add_samples(struct reader *reader, struct pk_error *err) {
    struct pk_run *run = reader->import->run;
    uint32_t samples, cpu = 0, sample;
    if (!pk_run_measure(run, "samples", PK_UNIT_COUNT, PK_SAMPLED, &samples, err) ||
        (!reader->is_named && !pk_run_measure(run, "cpu", PK_UNIT_NS, PK_SAMPLED, &cpu, err)))
        return false;
    for (size_t i = 0; i < reader->ticks.count; i++) {
        uint64_t ticks = reader->ticks.items[i], time_ns;
        if (__builtin_mul_overflow(ticks, reader->period_us * 1000, &time_ns))
            return pk_fail(err, PK_E_LIMIT, "record %zu: its time does not fit in 64 bits", i + 1);
        pk_weight count = pk_weight_of_unsigned(ticks), time = pk_weight_of_unsigned(time_ns);
        pk_stack_id stack;
        if (!(reader->is_named ? find_named_stack(reader, i, &stack, err)
                               : pk_mapped_resolve(&reader->stacks, i, &stack, err)) ||
            !pk_run_sample(run, stack, 0, &sample, err) ||
            !pk_run_add(run, sample, samples, count, pk_noise_of_ticks(ticks, count), err) ||
            (!reader->is_named && !pk_run_add(run, sample, cpu, time, pk_noise_of_ticks(ticks, time), err)))
            return false;
    }
    return reader->is_named || pk_resolver_finish(reader->stacks.resolver, err);
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.import = import};
    bool ok = read_names(&reader, err) && read_records(&reader, err) &&
              (reader.is_named || pk_mapped_read_maps(&reader.stacks, import, err)) && add_samples(&reader, err);
    pk_mapped_stacks_fini(&reader.stacks);
    pk_vec_free(&reader.ticks);
    pk_map_fini(&reader.names);
    pk_vec_free(&reader.frames);
    return ok;
}

const struct pk_importer pk_importer_gperftools_cpu = {
    .name = "gperftools-cpu", .description = "gperftools' binary CPU profile", .sniff = sniff, .load = load};
