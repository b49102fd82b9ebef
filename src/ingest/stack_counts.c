/* The counts of stacks that DTrace, bpftrace and BCC print. Frames are indented, leaf first, and the count comes last.
 * A key may have several stacks, and other parts, such as the name of a process:
 *
 *     @[                           bash                        vfs_read
 *         vfs_read+1                   genunix`read+0x1        -        bash (7)
 *     , bash]: 3                         3                         3
 */
#include "ingest/kit/importer.h"
#include "ingest/kit/lines.h"
#include "ingest/kit/names.h"

/* DTrace prints a count in 17 columns, and the number of a process or a thread in fewer. */
enum { FRAME_INDENT = 4, COUNT_COLUMNS = 17 };

static const struct pk_note_kind lost_note = {"stack-counts.lost", PK_NOTE_SERIOUS, "The tracer said: {}", NULL};

struct waiting {
    pk_weight weight;
    pk_labels_id labels;
};

struct reader {
    struct pk_run *run;
    const char *option; /* --measure */
    bool is_bpftrace, has_lost;

    /* The entry being read. Kernel frames are nearer to the leaf, whichever stack came first. */
    bool is_open;
    PK_VEC(struct pk_frame) part;
    PK_VEC(pk_frame_id) kernel, user;
    struct pk_out key;
    pk_labels_id labels;

    /* bpftrace's map. Its entries without frames count only if another has some. */
    pk_string_id map, first_map;
    bool has_measure;
    uint32_t measure;
    int64_t factor;
    PK_VEC(struct waiting) waiting;
};

static size_t indent_of(struct pk_text line) {
    size_t columns = 0;
    for (size_t i = 0; i < line.length && pk_is_blank(line.at[i]); i++)
        columns += line.at[i] == '\t' ? 8 : 1;
    return columns;
}

static bool is_numbers(struct pk_text text) {
    for (size_t i = 0; i < text.length; i++)
        if (!pk_is_digit(text.at[i]) && !pk_is_blank(text.at[i]))
            return false;
    return text.length > 0;
}

static bool opens_entry(struct pk_text line) {
    return pk_text_starts(line, "@") && pk_text_find(line, "[");
}

static bool sniff(struct pk_text head) {
    char newline = pk_text_find(head, "\n") ? '\n' : '\r';
    struct pk_text last = {"", 0};
    for (struct pk_text line; !memchr(last.at, 0, last.length) && pk_text_split(&head, newline, &line);) {
        struct pk_text text = pk_text_trim(line), before = pk_text_trim(last);
        bool is_frame = pk_text_find(before, "`") || pk_text_starts(before, "0x") || pk_text_starts(before, "-  ");
        if (!text.length)
            continue;
        if (indent_of(line) >= 2 && ((opens_entry(last) && !pk_text_find(last, "]:")) ||
                                     (indent_of(last) >= FRAME_INDENT && is_frame && is_numbers(text))))
            return true;
        last = line;
    }
    return false;
}

/* "MODULE`NAME+0x1f", "NAME+31", or in bpftrace's perf mode "ADDRESS NAME+31 (MODULE)". */
static bool read_frame(struct reader *reader, struct pk_text name, bool has_address, struct pk_error *err) {
    struct pk_text module = {"", 0}, rest = name;
    struct pk_frame frame = {0};
    uint64_t number;
    if (has_address && pk_text_take_hex(&rest, &number) && pk_text_starts(rest, " "))
        name = pk_text_trim(rest);
    const char *end = name.at + name.length, *tick = memchr(name.at, '`', name.length);
    const char *open = has_address && pk_text_ends(name, ")") ? memrchr(name.at, '(', name.length) : NULL;
    if (open && open > name.at && open[-1] == ' ') {
        module = pk_text_between(open + 1, end - 1);
        name = pk_text_between(name.at, end = open - 1);
    } else if (tick) {
        module = pk_text_between(name.at, tick);
        name = pk_text_between(tick + 1, end);
    }
    const char *plus = memrchr(name.at, '+', name.length);
    rest = plus ? pk_text_between(plus + 1, end) : name;
    if (plus && rest.length && pk_is_digit(*rest.at) && pk_text_take_hex(&rest, &number) && !rest.length)
        name = pk_text_between(name.at, plus);
    if (reader->part.count + reader->kernel.count + reader->user.count == PK_MAX_DEPTH)
        return pk_fail(err, PK_E_LIMIT, "the stack is deeper than %d frames, which is the limit", PK_MAX_DEPTH);
    return pk_run_string(reader->run, module, &frame.module, err) &&
           (pk_text_starts(name, "0x") ? pk_name_place(reader->run, &frame, PK_AT_ADDRESS, name, err)
                                       : pk_run_string(reader->run, name, &frame.function, err) &&
                                             pk_name_demangle(reader->run, &frame.function, err)) &&
           pk_vec_push(&reader->part, frame, err);
}

/* Where a kernel's stacks begin. */
static bool is_kernel_entry(const struct pk_run *run, const struct pk_frame *frame) {
    static const char *const names[] = {
        "entry_SYS", "asm_exc_", "asm_sysvec_",     "asm_common_interrupt", "ret_from_fork",
        "el0t_",     "el0_",     "secondary_start", "common_startup_64",    "__secondary_switched"};
    static const char *const modules[] = {"unix", "genunix", "kernel", "mach_kernel", "vmlinux"};
    for (size_t i = 0; i < PK_COUNT(names); i++)
        if (pk_text_starts(pk_strtab_text(&run->strings, frame->function), names[i]))
            return true;
    for (size_t i = 0; i < PK_COUNT(modules); i++)
        if (strcmp(pk_run_text(run, frame->module), modules[i]) == 0)
            return true;
    return false;
}

/* BCC prints both stacks as one. */
static bool end_part(struct reader *reader, struct pk_error *err) {
    size_t kernel_end = reader->part.count;
    while (kernel_end && !is_kernel_entry(reader->run, &reader->part.items[kernel_end - 1]))
        kernel_end--;
    bool ok = true;
    for (size_t i = 0; ok && i < reader->part.count; i++) {
        pk_frame_id id;
        reader->part.items[i].kind = i < kernel_end ? PK_FRAME_KERNEL : PK_FRAME_NATIVE;
        ok = pk_run_frame(reader->run, reader->part.items[i], &id, err) &&
             (i < kernel_end ? pk_vec_push(&reader->kernel, id, err) : pk_vec_push(&reader->user, id, err));
    }
    reader->part.count = 0;
    return ok;
}

static bool add_key(struct reader *reader, struct pk_text text, struct pk_error *err) {
    for (struct pk_text piece; pk_text_split(&text, ',', &piece);) {
        piece = pk_text_trim(piece);
        pk_out_string(&reader->key, piece.length && reader->key.bytes.count ? ", " : "");
        pk_out_bytes(&reader->key, piece.at, piece.length);
    }
    return (reader->key.bytes.count <= PK_MAX_NAME_BYTES ||
            pk_fail(err, PK_E_LIMIT, "a key is longer than %zu MiB, which is the limit", PK_MAX_NAME_BYTES >> 20)) &&
           end_part(reader, err);
}

/* The first map with stacks feeds `samples`, and each other one a measure of its own name. */
static bool declare_measure(struct reader *reader, struct pk_error *err) {
    struct pk_run *run = reader->run;
    const char *unit = PK_UNIT_COUNT;
    pk_string_id name = reader->map;
    reader->first_map = reader->first_map ? reader->first_map : reader->map;
    reader->factor = 1;
    reader->has_measure = true;
    if (reader->map == reader->first_map &&
        !pk_name_measure(run, reader->option ? reader->option : "samples", &name, &unit, &reader->factor, err))
        return false;
    return pk_run_measure(run, pk_run_text(run, name), unit, PK_UNKNOWN, &reader->measure, err);
}

static bool add_sample(struct reader *reader, pk_stack_id stack, struct waiting entry, struct pk_error *err) {
    uint32_t sample;
    pk_weight weight =
        entry.weight > PK_WEIGHT_MAX / reader->factor ? PK_WEIGHT_MAX + 1 : entry.weight * reader->factor;
    return pk_run_sample(reader->run, stack, entry.labels, &sample, err) &&
           pk_run_add(reader->run, sample, reader->measure, weight, PK_NO_NOISE, err);
}

static bool end_entry(struct reader *reader, struct pk_text count, struct pk_error *err) {
    struct pk_text rest = pk_text_trim(count), key = pk_out_text(&reader->key);
    struct waiting entry = {.labels = reader->labels};
    pk_stack_id stack = 0;
    bool ok = pk_out_flush(&reader->key, err) &&
              (!key.length || pk_run_set_label(reader->run, &entry.labels, "key", key, err));
    while (ok && (reader->user.count || reader->kernel.count))
        ok = pk_run_push(reader->run, &stack,
                         reader->user.count ? reader->user.items[--reader->user.count]
                                            : reader->kernel.items[--reader->kernel.count],
                         err);
    pk_out_clear(&reader->key);
    reader->labels = 0;
    reader->is_open = false;
    if (ok && (!pk_weight_take(&rest, &entry.weight) || rest.length || entry.weight < 0))
        return (!stack && !reader->has_measure) ||
               pk_fail(err, PK_E_FORMAT, "expected a count, found '%.*s'", PK_QUOTE(count));
    if (!stack && !reader->has_measure)
        return ok &&
               (reader->waiting.count < PK_MAX_FRAMES ||
                pk_fail(err, PK_E_LIMIT, "more than %u entries without a stack, which is the limit", PK_MAX_FRAMES)) &&
               pk_vec_push(&reader->waiting, entry, err);
    ok = ok && (reader->has_measure || declare_measure(reader, err)) && add_sample(reader, stack, entry, err);
    while (ok && reader->waiting.count)
        ok = add_sample(reader, 0, reader->waiting.items[--reader->waiting.count], err);
    return ok;
}

static bool read_message(struct reader *reader, struct pk_text line, struct pk_error *err) {
    bool is_loss = pk_text_starts(line, "Lost ") || (pk_text_starts(line, "dtrace:") && pk_text_find(line, " drop")) ||
                   pk_text_find(line, "stack traces lost") || pk_text_find(line, "stack traces could not");
    if (!is_loss || reader->has_lost)
        return true;
    reader->has_lost = true;
    return pk_run_add_note(reader->run, &lost_note, PK_NOTE_VALUES(PK_TEXT(line)), err);
}

static bool read_bpftrace(struct reader *reader, struct pk_text line, struct pk_error *err) {
    struct pk_text text = pk_text_trim(line), name;
    if (reader->is_open && pk_is_blank(*line.at))
        return read_frame(reader, text, *line.at == '\t', err);
    if (opens_entry(line) && pk_text_split(&text, '[', &name)) {
        pk_string_id last = reader->map;
        if (reader->is_open)
            return pk_fail(err, PK_E_FORMAT, "the entry before this one has no count");
        if (!pk_run_string(reader->run, name, &reader->map, err))
            return false;
        reader->has_measure &= reader->map == last;
        reader->waiting.count = reader->map == last ? reader->waiting.count : 0;
        reader->is_open = true;
    }
    if (!reader->is_open)
        return read_message(reader, text, err);
    const char *close = memrchr(text.at, ']', text.length), *end = text.at + text.length;
    if (!close || !pk_text_starts(pk_text_between(close, end), "]:"))
        return add_key(reader, text, err);
    return add_key(reader, pk_text_between(text.at, close), err) &&
           end_entry(reader, pk_text_between(close + 2, end), err);
}

static bool read_dtrace(struct reader *reader, struct pk_text line, struct pk_error *err) {
    struct pk_text text = pk_text_trim(line);
    if (!indent_of(line))
        return read_message(reader, text, err);
    bool is_number = is_numbers(text), is_frame = !is_number && indent_of(line) >= FRAME_INDENT;
    const char *last = text.at + text.length, *end = last;
    while (last > text.at && pk_is_digit(last[-1]))
        last--;
    if (is_frame && pk_text_is(text, "--"))
        return end_part(reader, err);
    if (is_frame && pk_text_starts(text, "-  ") && (reader->is_open = true))
        return pk_run_set_label(reader->run, &reader->labels, PK_LABEL_PROCESS, pk_text_trim(pk_text_after(text, 1)),
                                err);
    if (is_frame && (reader->is_open = true))
        return read_frame(reader, text, false, err);
    if (is_number ? reader->is_open || end - line.at >= COUNT_COLUMNS
                  : reader->is_open && last < end && last > text.at && pk_is_blank(last[-1]))
        return add_key(reader, pk_text_between(text.at, last), err) &&
               end_entry(reader, pk_text_between(last, end), err);
    bool is_probe = !reader->is_open && pk_is_digit(*text.at) && pk_text_find(text, ":"); /* "CPU ID FUNCTION:NAME" */
    return is_probe || add_key(reader, text, err);
}

static bool read_lines(struct reader *reader, struct pk_input *input, struct pk_error *err) {
    for (struct pk_text line; pk_input_line(input, &line, err);) {
        if (!line.at)
            return !reader->is_open || pk_fail(err, PK_E_FORMAT, "the file is truncated: its last stack has no count");
        reader->is_bpftrace |= opens_entry(line);
        if (!(!pk_text_trim(line).length ? reader->is_bpftrace || end_part(reader, err)
              : reader->is_bpftrace      ? read_bpftrace(reader, line, err)
                                         : read_dtrace(reader, line, err)))
            return false;
    }
    return false;
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {import->run, .option = import->options->measure};
    bool ok = read_lines(&reader, import->input, err) || pk_wrap_line(import->input, err);
    pk_vec_free(&reader.part);
    pk_vec_free(&reader.kernel);
    pk_vec_free(&reader.user);
    pk_vec_free(&reader.waiting);
    pk_out_fini(&reader.key);
    return ok;
}

const struct pk_importer pk_importer_stack_counts = {.name = "stack-counts",
                                                     .description = "the stacks that DTrace, bpftrace and BCC count",
                                                     .extensions = "dtrace bpftrace",
                                                     .sniff = sniff,
                                                     .load = load};
