/* heaptrack's data files, after heaptrack_interpret. Each line is a letter and hexadecimal fields. Strings,
 * instructions and stack nodes count from 1, and classes of allocation from 0. */
#include "ingest/kit/importer.h"
#include "ingest/kit/lines.h"
#include "ingest/kit/names.h"
#include "model/events/events.h"

#include <inttypes.h>

static const struct pk_note_kind attached_late = {
    "heaptrack.attached-late", PK_NOTE_SERIOUS,
    .wording = "heaptrack attached to a running process, so older blocks are missing."};
static const struct pk_note_kind rough_temporaries = {
    "heaptrack.rough-temporaries", PK_NOTE_CAUTION,
    .wording = "heaptrack's files know neither threads nor single blocks, so temporaries are approximate: a free "
               "counts if it directly follows an allocation of the same size and stack.",
    .concerns = "temporary"};

enum { NEWEST_FORMAT = 3, CLOCK_STEP_NS = 10 * 1000 * 1000 };

/* An instruction's frames in `reader.frames`, the innermost first. */
struct instruction {
    size_t first, count;
};

struct reader {
    struct pk_run *run;
    struct pk_events *events;
    uint64_t format, page_bytes, command_lines;
    int64_t time;
    /* Item 0 of these three stands for none. */
    PK_VEC(pk_string_id) strings;
    PK_VEC(struct instruction) instructions;
    PK_VEC(pk_stack_id) stacks;
    PK_VEC(pk_frame_id) frames;
    PK_VEC(struct pk_bin) classes;
    uint64_t just_allocated; /* one more than the class, if the last event was an allocation */
};

static bool take_number(struct pk_text *rest, uint64_t *value, struct pk_error *err) {
    return pk_text_take_hex(rest, value) || pk_fail(err, PK_E_FORMAT, "a hexadecimal number is missing");
}

static bool take_reference(struct pk_text *rest, size_t count, const char *what, uint64_t *id, struct pk_error *err) {
    return take_number(rest, id, err) &&
           (*id < count || pk_fail(err, PK_E_FORMAT, "%s %" PRIx64 " has not been defined", what, *id));
}

static bool take_string(const struct reader *r, struct pk_text *rest, pk_string_id *string, struct pk_error *err) {
    uint64_t id;
    if (!take_reference(rest, r->strings.count, "string", &id, err))
        return false;
    *string = r->strings.items[id];
    return true;
}

/* A definition takes more memory than its line, even if it repeats an earlier one. */
static bool check_room(size_t count, uint32_t most, const char *what, struct pk_error *err) {
    return count <= most || pk_fail(err, PK_E_LIMIT, "more than %u %s, which is the limit", most, what);
}

static bool read_version(struct reader *r, struct pk_text rest, struct pk_error *err) {
    uint64_t release;
    if (!take_number(&rest, &release, err))
        return false;
    if (!pk_text_take_hex(&rest, &r->format))
        r->format = release == 0x10200;
    if (r->format < 1 || r->format > NEWEST_FORMAT)
        return pk_fail(err, PK_E_FORMAT, "heaptrack's file format %" PRIu64 " is not supported, only 1 to %d",
                       r->format, NEWEST_FORMAT);
    return true;
}

static bool read_string(struct reader *r, struct pk_text rest, struct pk_error *err) {
    uint64_t length;
    pk_string_id id;
    if (r->format >= 3 && !take_number(&rest, &length, err))
        return false;
    return check_room(r->strings.count, 2 * PK_MAX_FRAMES, "strings", err) &&
           pk_run_string(r->run, pk_text_trim(rest), &id, err) && pk_name_demangle(r->run, &id, err) &&
           pk_vec_push(&r->strings, id, err);
}

static bool read_instruction(struct reader *r, struct pk_text rest, struct pk_error *err) {
    struct instruction instruction = {.first = r->frames.count};
    uint64_t address;
    pk_string_id module;
    if (!take_number(&rest, &address, err) || !take_string(r, &rest, &module, err))
        return false;
    do {
        struct pk_frame frame = {.module = module};
        uint64_t line = 0;
        pk_frame_id id;
        if (rest.length && !take_string(r, &rest, &frame.function, err))
            return false;
        if (rest.length && (!take_string(r, &rest, &frame.file, err) || !take_number(&rest, &line, err)))
            return false;
        frame.line = line <= INT32_MAX ? (uint32_t)line : 0;
        frame.inlined = rest.length > 0;
        if (!check_room(r->frames.count + 1, 2 * PK_MAX_FRAMES, "frames", err) ||
            (!frame.function && !pk_name_address(r->run, &frame, PK_AT_ADDRESS, address, err)) ||
            !pk_run_frame(r->run, frame, &id, err) || !pk_vec_push(&r->frames, id, err))
            return false;
        instruction.count++;
    } while (rest.length);
    return pk_vec_push(&r->instructions, instruction, err);
}

static bool read_node(struct reader *r, struct pk_text rest, struct pk_error *err) {
    uint64_t id, parent;
    if (!take_reference(&rest, r->instructions.count, "instruction", &id, err) ||
        !take_reference(&rest, r->stacks.count, "stack node", &parent, err))
        return false;
    struct instruction instruction = r->instructions.items[id];
    pk_stack_id stack = r->stacks.items[parent];
    while (instruction.count--)
        if (!pk_run_push(r->run, &stack, r->frames.items[instruction.first + instruction.count], err))
            return false;
    return check_room(r->stacks.count, PK_MAX_NODES, "stack nodes", err) && pk_vec_push(&r->stacks, stack, err);
}

static bool read_class(struct reader *r, struct pk_text rest, struct pk_error *err) {
    struct pk_block block = {0};
    struct pk_bin bin;
    uint64_t node;
    if (!take_number(&rest, &block.size, err) || !take_reference(&rest, r->stacks.count, "stack node", &node, err))
        return false;
    block.stack = r->stacks.items[node];
    return check_room(r->classes.count + 1, PK_MAX_SAMPLES, "allocation classes", err) &&
           pk_events_bin(r->events, &block, &bin, err) && pk_vec_push(&r->classes, bin, err);
}

static inline bool add_event(struct reader *r, char sign, uint64_t class, struct pk_error *err) {
    bool is_temporary = r->just_allocated == class + 1;
    r->just_allocated = sign == '+' ? class + 1 : 0;
    return sign == '+' ? pk_events_bin_alloc(r->events, r->time, &r->classes.items[class], err)
                       : pk_events_bin_free(r->events, r->time, &r->classes.items[class], is_temporary, err);
}

static bool read_event(struct reader *r, char sign, struct pk_text rest, struct pk_error *err) {
    uint64_t class;
    return take_reference(&rest, r->classes.count, "allocation class", &class, err) && add_event(r, sign, class, err);
}

static bool read_scaled(struct pk_text rest, uint64_t factor, int64_t *value, struct pk_error *err) {
    uint64_t number;
    return take_number(&rest, &number, err) && (!__builtin_mul_overflow(number, factor, value) ||
                                                pk_fail(err, PK_E_LIMIT, "the number would overflow 64 bits"));
}

static bool read_rss(struct reader *r, struct pk_text rest, struct pk_error *err) {
    int64_t bytes;
    return read_scaled(rest, r->page_bytes, &bytes, err) &&
           pk_events_counter(r->events, r->time, 0, pk_text_of(PK_COUNTER_RSS), PK_UNIT_BYTES, bytes, err);
}

static bool is_record(struct pk_text line, const char *letter, size_t fields) {
    uint64_t number;
    if (!pk_text_take(&line, letter))
        return false;
    while (fields && pk_text_take_hex(&line, &number))
        fields--;
    return !fields && !pk_text_trim(line).length;
}

/* heaptrack does not escape the newlines in a command, so the command runs up to the "I" line that follows it. */
static bool read_command(struct reader *r, struct pk_input *input, struct pk_text first, struct pk_error *err) {
    struct pk_out command = {0};
    struct pk_text ahead = {"", 0}, line;
    pk_out_bytes(&command, first.at, first.length);
    bool ok = r->command_lines++ || pk_input_peek(input, PK_SNIFF_BYTES, &ahead, err);
    ahead.length = ahead.length < PK_SNIFF_BYTES ? ahead.length : PK_SNIFF_BYTES;
    size_t lines = 0;
    for (struct pk_text rest = ahead; ok && pk_text_split(&rest, '\n', &line) && !is_record(line, "+", 1); lines++) {
        if (!is_record(line, "I", 2))
            continue;
        struct pk_text more = pk_text_between(ahead.at, line.at);
        pk_input_skip_lines(input, more.length, lines);
        while ((line = pk_lines_take(&more)).length)
            pk_out_printf(&command, "\n%.*s", (int)line.length, line.at);
        break;
    }
    ok = ok && pk_name_intern(r->run, &command, &pk_run_profile(r->run)->command, err);
    pk_out_fini(&command);
    return ok;
}

static bool read_line(struct reader *r, struct pk_input *input, struct pk_text line, struct pk_error *err) {
    struct pk_text rest = pk_text_trim(pk_text_after(line, 1));
    if (!r->format && line.at[0] != 'v' && line.at[0] != '#')
        return pk_fail(err, PK_E_FORMAT, "heaptrack's version line is missing");
    switch (line.at[0]) {
    case '+':
    case '-':
        return read_event(r, line.at[0], rest, err);
    case 'v':
        return read_version(r, rest, err);
    case 'X':
        return read_command(r, input, rest, err);
    case 'I':
        return take_number(&rest, &r->page_bytes, err);
    case 's':
        return read_string(r, rest, err);
    case 'i':
        return read_instruction(r, rest, err);
    case 't':
        return read_node(r, rest, err);
    case 'a':
        return read_class(r, rest, err);
    case 'c':
        return read_scaled(rest, 1000 * 1000, &r->time, err);
    case 'R':
        return read_rss(r, rest, err);
    case 'A':
        return pk_run_add_note(r->run, &attached_late, NULL, err);
    case 'x':
    case 'm':
        return pk_fail(err, PK_E_FORMAT,
                       "this is a raw heaptrack recording: pass it through heaptrack_interpret first");
    default: /* comments, suppressions, and what later versions may add */
        return true;
    }
}

/* One more than each digit's value. */
static const uint8_t hex_digits[256] = {
    ['0'] = 1, ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,  ['6'] = 7,  ['7'] = 8,
    ['8'] = 9, ['9'] = 10, ['a'] = 11, ['b'] = 12, ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
};

enum { MOST_DIGITS = 8, LONGEST_EVENT = MOST_DIGITS + 3 };

/* The length of the line if it is "+ CLASS" or "- CLASS" and nothing else; otherwise 0. */
static inline size_t scan_event(const unsigned char line[LONGEST_EVENT], uint32_t *class) {
    if ((line[0] != '+' && line[0] != '-') || line[1] != ' ')
        return 0;
    size_t length = 2;
    for (*class = 0; length < LONGEST_EVENT - 1 && hex_digits[line[length]]; length++)
        *class = *class << 4 | (hex_digits[line[length]] - 1u);
    return length > 2 && line[length] == '\n' ? length + 1 : 0;
}

/* Nearly every line is an event. This takes those straight from the buffer, up to any other. Scanning a batch before
 * acting on it lets the cache misses of its events overlap. */
static bool read_events_in_bulk(struct reader *r, struct pk_input *input, struct pk_error *err) {
    enum { BATCH = 128 };
    struct pk_text bytes;
    if (!pk_input_peek(input, LONGEST_EVENT, &bytes, err))
        return false;
    for (size_t count = BATCH; count == BATCH;) {
        size_t used = 0;
        uint32_t classes[BATCH];
        char signs[BATCH];
        for (count = 0; count < BATCH && bytes.length - used >= LONGEST_EVENT; count++) {
            size_t length = scan_event((const unsigned char *)bytes.at + used, &classes[count]);
            if (!length || classes[count] >= r->classes.count)
                break;
            __builtin_prefetch(&r->classes.items[classes[count]]);
            signs[count] = bytes.at[used];
            used += length;
        }
        size_t added = 0;
        while (added < count && add_event(r, signs[added], classes[added], err))
            added++;
        pk_input_skip_lines(input, used, added < count ? added + 1 : count);
        if (added < count)
            return false;
        bytes = pk_text_after(bytes, used);
    }
    return true;
}

static bool read_lines(struct reader *r, struct pk_input *input, struct pk_error *err) {
    for (struct pk_text line; read_events_in_bulk(r, input, err) && pk_lines_next(input, &line, err);) {
        if (!line.at)
            return true;
        if (!read_line(r, input, line, err))
            return false;
    }
    return false;
}

static bool add_notes(struct pk_run *run, struct pk_error *err) {
    return pk_run_add_note(run, &rough_temporaries, NULL, err);
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader r = {.run = import->run, .page_bytes = 4096};
    struct pk_events_options options = {.heap = true, .temporaries = true, .resolution_ns = CLOCK_STEP_NS};
    bool ok = pk_vec_extend(&r.strings, 1, err) && pk_vec_extend(&r.instructions, 1, err) &&
              pk_vec_extend(&r.stacks, 1, err) && pk_events_open(r.run, options, &r.events, err) &&
              (read_lines(&r, import->input, err) || pk_wrap_line(import->input, err)) && add_notes(r.run, err);
    pk_vec_free(&r.strings);
    pk_vec_free(&r.instructions);
    pk_vec_free(&r.stacks);
    pk_vec_free(&r.frames);
    pk_vec_free(&r.classes);
    pk_run_profile(r.run)->duration_ns = r.time;
    ok = ok && pk_events_finish(r.events, err);
    pk_events_close(r.events);
    return ok;
}

/* "v 10400 3" alone could be a folded stack, so the next line must begin with a letter of its own too. */
static bool sniff(struct pk_text head) {
    struct pk_text line = pk_lines_take(&head);
    uint64_t number;
    if (!pk_text_starts(line, "v ") || !pk_text_take(&line, "v") || !pk_text_take_hex(&line, &number) ||
        number < 0x10000)
        return false;
    (void)pk_text_take_hex(&line, &number);
    if (line.length)
        return false;
    line = pk_lines_take(&head);
    return line.length == 1 || (line.length > 1 && line.at[1] == ' ');
}

const struct pk_importer pk_importer_heaptrack = {.name = "heaptrack",
                                                  .description = "heaptrack data files",
                                                  .extensions = "heaptrack",
                                                  .sniff = sniff,
                                                  .load = load};
