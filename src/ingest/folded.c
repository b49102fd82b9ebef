/* Folded stacks: one line a stack, "root;caller;leaf WEIGHT". */
#include "base/digest_map.h"
#include "ingest/importer.h"
#include "ingest/lines.h"
#include "ingest/names.h"

enum { LINES_SNIFFED = 50 };

/* A frame of the previous line: where its name ends, and the stack up to it. */
struct step {
    uint32_t end;
    pk_stack_id stack;
};

struct reader {
    struct pk_run *run;
    uint32_t measure;
    int64_t factor;
    struct pk_digest_map frames; /* by name */
    /* Files are usually sorted, so most of a line repeats the previous one and needs no lookups. */
    PK_VEC(char) previous;
    PK_VEC(struct step) steps;
    uint64_t stacks, stacks_with_two_counts;
};

static bool is_comment(struct pk_text line) {
    return !line.length || line.at[0] == '#';
}

/* Splits a trimmed line at its last field, and tells whether that is a number. */
static bool split_weight(struct pk_text line, struct pk_text *stack, pk_weight *weight) {
    size_t start = line.length;
    while (start && !pk_is_blank(line.at[start - 1]))
        start--;
    struct pk_text field = pk_text_after(line, start);
    *stack = pk_text_trim((struct pk_text){line.at, start});
    return pk_weight_take(&field, weight) && !field.length;
}

static bool sniff(struct pk_text head) {
    bool is_cut = head.length == PK_SNIFF_BYTES;
    char newline = pk_text_find(head, "\n") ? '\n' : '\r';
    size_t lines = 0, weighed = 0;
    struct pk_text line, stack;
    while (lines < LINES_SNIFFED && pk_text_split(&head, newline, &line)) {
        line = pk_text_trim(line);
        if (is_comment(line))
            continue;
        pk_weight weight;
        bool has_weight = split_weight(line, &stack, &weight), has_frames = pk_text_find(line, ";") != NULL;
        bool may_be_cut = !lines && !head.length && (is_cut || !stack.length) && !memchr(line.at, 0, line.length);
        if (has_frames && (has_weight ? !memchr(head.at, 0, head.length) || weighed : may_be_cut))
            return true;
        lines++;
        weighed += has_weight && stack.length;
    }
    return weighed && weighed * 2 >= lines;
}

/* py-spy and others write "name (file:line)", and DTrace "module`name". The whole text stays the name. */
static bool read_place(struct pk_run *run, struct pk_text name, struct pk_frame *frame, struct pk_error *err) {
    frame->inlined = pk_text_ends(name, "_[i]");
    const char *tick = memchr(name.at, '`', name.length);
    if (tick && !memchr(name.at, ' ', (size_t)(tick - name.at)))
        return pk_run_string(run, pk_text_between(name.at, tick), &frame->module, err);
    const char *open = pk_text_ends(name, ")") ? memrchr(name.at, '(', name.length) : NULL;
    const char *colon = open ? memrchr(open, ':', (size_t)(name.at + name.length - open)) : NULL;
    if (!colon || open == name.at || open[-1] != ' ')
        return true;
    struct pk_text digits = pk_text_between(colon + 1, name.at + name.length - 1);
    uint64_t line;
    if (!pk_text_take_decimal(&digits, &line) || digits.length || line > UINT32_MAX)
        return true;
    frame->line = (uint32_t)line;
    return pk_run_string(run, pk_text_between(open + 1, colon), &frame->file, err);
}

static bool find_frame(struct reader *reader, struct pk_text name, pk_frame_id *id, struct pk_error *err) {
    struct pk_digest digest = pk_digest_bytes(name.at, name.length);
    if ((*id = pk_digest_map_get(&reader->frames, digest)))
        return true;
    struct pk_frame frame = {0};
    return pk_run_string(reader->run, name, &frame.function, err) && read_place(reader->run, name, &frame, err) &&
           pk_run_frame(reader->run, frame, id, err) && pk_digest_map_add(&reader->frames, digest, *id, err);
}

static size_t common_prefix(const char *a, const char *b, size_t length) {
    size_t same = 0;
    for (uint64_t x[4], y[4]; same + sizeof x <= length; same += sizeof x) {
        memcpy(x, a + same, sizeof x);
        memcpy(y, b + same, sizeof y);
        if ((x[0] ^ y[0]) | (x[1] ^ y[1]) | (x[2] ^ y[2]) | (x[3] ^ y[3]))
            break;
    }
    while (same < length && a[same] == b[same])
        same++;
    return same;
}

/* Keeps the steps that `text` shares with the previous line, and makes it the previous line. */
static bool keep_shared_steps(struct reader *reader, struct pk_text text, struct pk_error *err) {
    size_t shorter = text.length < reader->previous.count ? text.length : reader->previous.count;
    size_t same = common_prefix(text.at, reader->previous.items, shorter);
    bool at_boundary = same == text.length || text.at[same] == ';';
    while (reader->steps.count && reader->steps.items[reader->steps.count - 1].end >= same + at_boundary)
        reader->steps.count--;
    if (!pk_vec_reserve(&reader->previous, text.length + 1, err))
        return false;
    memcpy(reader->previous.items + same, text.at + same, text.length - same);
    reader->previous.count = text.length;
    return true;
}

static bool read_stack(struct reader *reader, struct pk_text text, pk_stack_id *stack, struct pk_error *err) {
    if (!keep_shared_steps(reader, text, err))
        return false;
    struct step step = reader->steps.count ? reader->steps.items[reader->steps.count - 1] : (struct step){0};
    struct pk_text rest = pk_text_after(text, step.end), name;
    while (pk_text_split(&rest, ';', &name)) {
        step.end = (uint32_t)(name.at + name.length - text.at);
        name = pk_text_trim(name);
        if (!name.length)
            continue;
        if (reader->steps.count == PK_MAX_DEPTH)
            return pk_fail(err, PK_E_LIMIT, "the stack is deeper than %d frames, which is the limit", PK_MAX_DEPTH);
        pk_frame_id frame;
        if (!find_frame(reader, name, &frame, err) || !pk_run_push(reader->run, &step.stack, frame, err) ||
            !pk_vec_push(&reader->steps, step, err))
            return false;
    }
    *stack = step.stack;
    return true;
}

static bool read_line(struct reader *reader, struct pk_text line, struct pk_error *err) {
    struct pk_text text, shorter;
    pk_weight weight, other;
    if (!split_weight(line, &text, &weight))
        return pk_fail(err, PK_E_FORMAT, "no weight, such as 12 or 0.5, at the end of '%.*s'",
                       PK_QUOTE(pk_text_after(line, line.length > 60 ? line.length - 60 : 0)));
    if (weight < 0)
        return pk_fail(err, PK_E_FORMAT, "the weight is negative");
    if (reader->stacks_with_two_counts == reader->stacks++)
        reader->stacks_with_two_counts += split_weight(text, &shorter, &other);
    if (reader->factor > 1)
        weight = weight > PK_WEIGHT_MAX / reader->factor ? PK_WEIGHT_MAX + 1 : weight * reader->factor;
    pk_stack_id stack;
    uint32_t sample;
    return read_stack(reader, text, &stack, err) && pk_run_sample(reader->run, stack, 0, &sample, err) &&
           pk_run_add(reader->run, sample, reader->measure, weight, PK_NO_NOISE, err);
}

static bool declare_measure(struct reader *reader, const char *option, struct pk_error *err) {
    const char *unit = PK_UNIT_COUNT;
    pk_string_id name;
    return pk_name_measure(reader->run, option ? option : "samples", &name, &unit, &reader->factor, err) &&
           pk_run_measure(reader->run, pk_run_text(reader->run, name), unit, PK_UNKNOWN, &reader->measure, err);
}

static bool read_lines(struct reader *reader, struct pk_input *input, struct pk_error *err) {
    for (struct pk_text line; pk_lines_next(input, &line, err);) {
        if (!line.at)
            return true;
        /* Joining files that each have a byte order mark leaves marks in the middle. */
        pk_text_take(&line, "\xef\xbb\xbf");
        if (!is_comment(line) && !read_line(reader, line, err))
            return false;
    }
    return false;
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.run = import->run, .factor = 1};
    bool ok = declare_measure(&reader, import->options->measure, err) &&
              (read_lines(&reader, import->input, err) || pk_wrap_line(import->input, err));
    if (ok && reader.stacks > 1 && reader.stacks_with_two_counts == reader.stacks)
        ok = pk_run_note(import->run, NULL, err,
                         "Every line ends in two numbers, as in the output of difffolded.pl. The last was taken as the "
                         "weight. To compare two profiles, give both files to `profkit diff`.");
    pk_digest_map_fini(&reader.frames);
    pk_vec_free(&reader.previous);
    pk_vec_free(&reader.steps);
    return ok;
}

const struct pk_importer pk_importer_folded = {
    .name = "folded", .description = "folded stacks, as flamegraph.pl takes them", .sniff = sniff, .load = load};
