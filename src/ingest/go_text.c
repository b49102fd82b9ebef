/* What Go's runtime/pprof writes with debug=1. After a heading, each record is "FIGURES @ ADDRESSES" and then a line
 * "# ADDRESS NAME+OFFSET FILE:LINE" for each frame, leaf first. Those lines spare us the binary. */
#include "ingest/kit/heap_text.h"
#include "ingest/kit/lines.h"
#include "ingest/kit/mapped_stacks.h"
#include "ingest/kit/names.h"

#include <inttypes.h>

enum shape {
    HEAP,       /* "heap profile: ... @ heap/N", then "N: B [N: B] @" */
    COUNTS,     /* "goroutine profile: total N" and the like, then "N @" */
    CONTENTION, /* "--- contention:" or "--- mutex:", then "CYCLES N @" */
};

static const struct pk_note_kind scale_note = {
    "go-text.mutex-scale", PK_NOTE_CAUTION,
    .wording = "The text does not tell which Go wrote it. These figures are right from Go 1.20 on; for an older one, "
               "multiply them by {}. Go's binary profile leaves no doubt."};

struct contention {
    uint64_t count, cycles;
    uint32_t sample;
};

struct reader {
    const struct pk_import *import;
    enum shape shape;
    struct pk_dump_measures heap;
    struct pk_dump_counts totals, sum;
    uint32_t samples, delay;
    uint64_t cycles_per_second, period, total, counted;
    PK_VEC(struct contention) contentions;

    /* The open record. */
    bool is_open;
    struct pk_dump_counts counts;
    uint64_t count, cycles;
    pk_labels_id labels;
    PK_VEC(pk_frame_id) frames;
    struct pk_mapped_stacks addresses;
};

static bool parse_counts_heading(struct pk_text line, uint64_t *total) {
    const char *middle = pk_text_find(line, " profile: total ");
    struct pk_text rest = middle ? pk_text_between(middle, line.at + line.length) : line;
    return middle && !pk_text_find(line, ";") && pk_text_take(&rest, "profile: total") &&
           pk_text_take_decimal(&rest, total) && !rest.length;
}

static bool is_contention_heading(struct pk_text line) {
    return pk_text_is(line, "--- contention:") || pk_text_is(line, "--- mutex:");
}

/* Early versions of tcmalloc wrote "heap/N" too, with maps instead of names. */
static bool sniff(struct pk_text head) {
    struct pk_text rest = head, line = pk_lines_take(&rest);
    uint64_t total;
    return is_contention_heading(line) || parse_counts_heading(line, &total) ||
           (pk_text_starts(line, "heap profile:") && pk_text_find(line, "@ heap/") && pk_text_find(head, "#") &&
            !pk_text_find(head, "MAPPED_LIBRARIES:"));
}

static bool read_heading(struct reader *reader, struct pk_error *err) {
    struct pk_run *run = reader->import->run;
    struct pk_text line, kind;
    if (!pk_lines_next(reader->import->input, &line, err))
        return false;
    if (line.at && parse_counts_heading(line, &reader->total)) {
        reader->shape = COUNTS;
        return pk_run_measure(run, "samples", PK_UNIT_COUNT, PK_EXACT, &reader->samples, err);
    }
    if (line.at && is_contention_heading(line)) {
        reader->shape = CONTENTION;
        /* The file does not give the rate at which blocking was sampled. */
        return pk_run_measure(run, "samples", PK_UNIT_COUNT, PK_UNKNOWN, &reader->samples, err) &&
               pk_run_measure(run, "delay", PK_UNIT_NS, PK_UNKNOWN, &reader->delay, err) &&
               (run->default_measure || pk_run_string(run, pk_text_of("delay"), &run->default_measure, err));
    }
    uint64_t twice_the_interval;
    if (!pk_dump_parse_heading(line, &reader->totals, &kind, &twice_the_interval, err))
        return false;
    reader->heap = (struct pk_dump_measures){.interval = twice_the_interval / 2, .has = {true, true}};
    return pk_dump_declare(run, &reader->heap, err);
}

/* Go keeps a record for each stack and size, so the mean size is the size. */
static bool add_heap_record(struct reader *reader, pk_stack_id stack, struct pk_error *err) {
    struct pk_run *run = reader->import->run;
    struct pk_dump_pair pair = reader->counts.columns[PK_DUMP_ALLOCATED];
    uint32_t sample;
    if (!pair.objects)
        pair = reader->counts.columns[PK_DUMP_LIVE];
    pk_dump_counts_add(&reader->sum, &reader->counts);
    return (!pair.objects || pk_run_set_number_label(run, &reader->labels, PK_LABEL_SIZE,
                                                     (int64_t)(pair.bytes / pair.objects), PK_UNIT_BYTES, err)) &&
           pk_run_sample(run, stack, reader->labels, &sample, err) &&
           pk_dump_add(run, &reader->heap, sample, &reader->counts, err);
}

static bool add_counted_record(struct reader *reader, pk_stack_id stack, struct pk_error *err) {
    struct pk_run *run = reader->import->run;
    struct contention record = {reader->count, reader->cycles, 0};
    reader->counted += reader->count;
    if (reader->contentions.count == PK_MAX_SAMPLES)
        return pk_fail(err, PK_E_LIMIT, "more than %u records, which is the limit", PK_MAX_SAMPLES);
    return pk_run_sample(run, stack, reader->labels, &record.sample, err) &&
           (reader->shape == COUNTS
                ? pk_run_add(run, record.sample, reader->samples, pk_weight_of_unsigned(record.count), PK_NO_NOISE, err)
                : pk_vec_push(&reader->contentions, record, err));
}

/* From 1.20, Go multiplies by the sampling period as it records, so that every count is a multiple of it. Before, the
 * reader had to. */
static bool add_contentions(struct reader *reader, struct pk_error *err) {
    const double sure_odds = 1000;
    struct pk_run *run = reader->import->run;
    double factor = 1, odds = 1; /* against multiples by chance */
    for (size_t i = 0; reader->period > 1 && i < reader->contentions.count; i++) {
        factor = reader->contentions.items[i].count % reader->period ? (double)reader->period : factor;
        odds *= (double)reader->period;
    }
    bool ok = factor > 1 || odds <= 1 || odds >= sure_odds ||
              pk_run_add_note(run, &scale_note, PK_NOTE_VALUES(PK_INT(reader->period)), err);
    for (size_t i = 0; ok && i < reader->contentions.count; i++) {
        struct contention record = reader->contentions.items[i];
        double delay_ns = (double)record.cycles * factor * 1e9 / (double)reader->cycles_per_second;
        pk_weight count =
            factor > 1 ? pk_weight_of_real((double)record.count * factor) : pk_weight_of_unsigned(record.count);
        ok = pk_run_add(run, record.sample, reader->samples, count, PK_NO_NOISE, err) &&
             pk_run_add(run, record.sample, reader->delay, pk_weight_of_real(delay_ns), PK_NO_NOISE, err);
    }
    return ok;
}

static bool name_by_addresses(struct reader *reader, struct pk_error *err) {
    for (size_t i = 0; i < reader->addresses.addresses.count; i++) {
        struct pk_frame frame = {0};
        pk_frame_id id;
        if (!pk_name_address(reader->import->run, &frame, PK_AT_ADDRESS, reader->addresses.addresses.items[i], err) ||
            !pk_run_frame(reader->import->run, frame, &id, err) || !pk_vec_push(&reader->frames, id, err))
            return false;
    }
    return true;
}

static bool close_record(struct reader *reader, struct pk_error *err) {
    bool is_wanted = reader->is_open && (reader->shape != HEAP || !pk_dump_counts_empty(&reader->counts));
    pk_stack_id stack = 0;
    bool ok = !is_wanted || reader->frames.count || name_by_addresses(reader, err);
    for (size_t i = reader->frames.count; ok && is_wanted && i; i--)
        ok = pk_run_push(reader->import->run, &stack, reader->frames.items[i - 1], err);
    if (ok && is_wanted)
        ok = reader->shape == HEAP ? add_heap_record(reader, stack, err) : add_counted_record(reader, stack, err);
    reader->is_open = false;
    reader->labels = 0;
    reader->frames.count = reader->addresses.addresses.count = reader->addresses.ends.count = 0;
    return ok;
}

static bool open_record(struct reader *reader, struct pk_text line, struct pk_error *err) {
    struct pk_text rest = line;
    if (!close_record(reader, err) || (reader->shape == HEAP && !pk_dump_take_counts(&rest, &reader->counts, err)))
        return false;
    if ((reader->shape == CONTENTION && !pk_text_take_decimal(&rest, &reader->cycles)) ||
        (reader->shape != HEAP && !pk_text_take_decimal(&rest, &reader->count)) || !pk_text_take(&rest, "@"))
        return pk_fail(err, PK_E_FORMAT, "expected figures, '@' and addresses, found '%.*s'", PK_QUOTE(line));
    if (reader->shape == CONTENTION && !reader->cycles_per_second)
        return pk_fail(err, PK_E_FORMAT, "expected 'cycles/second=N' before the first record");
    reader->is_open = true;
    return pk_mapped_parse_stack(&reader->addresses, rest, err);
}

/* Tabs part the fields. Names and paths may hold spaces. A frame that Go cannot name has its address alone. */
static bool read_frame(struct reader *reader, struct pk_text address, struct pk_text rest, struct pk_error *err) {
    struct pk_run *run = reader->import->run;
    struct pk_text name = address;
    struct pk_frame frame = {0};
    rest = pk_text_trim(rest);
    if (pk_text_split(&rest, pk_text_find(rest, "\t") ? '\t' : ' ', &name)) {
        const char *plus = memrchr(name.at, '+', name.length);
        if (plus && pk_text_starts(pk_text_between(plus, name.at + name.length), "+0x"))
            name = pk_text_between(name.at, plus);
    }
    struct pk_text file = pk_text_trim(rest);
    const char *colon = file.length ? memrchr(file.at, ':', file.length) : NULL;
    struct pk_text digits = colon ? pk_text_between(colon + 1, file.at + file.length) : (struct pk_text){"", 0};
    uint64_t line;
    if (pk_text_take_decimal(&digits, &line) && line <= UINT32_MAX) {
        frame.line = (uint32_t)line;
        file = pk_text_between(file.at, colon);
    }
    if (reader->frames.count >= PK_MAX_DEPTH)
        return pk_fail(err, PK_E_LIMIT, "a stack has more than %d frames", PK_MAX_DEPTH);
    pk_frame_id id;
    return pk_run_string(run, name.length ? name : address, &frame.function, err) &&
           pk_run_string(run, file, &frame.file, err) && pk_run_frame(run, frame, &id, err) &&
           pk_vec_push(&reader->frames, id, err);
}

/* A string as Go's %q writes it. Escapes other than those of a quote and a backslash are kept as they are. */
static bool take_quoted(struct pk_text *rest, struct pk_out *text) {
    pk_out_clear(text);
    if (!pk_text_take(rest, "\""))
        return false;
    for (size_t i = 0; i < rest->length; i++) {
        if (rest->at[i] == '"') {
            *rest = pk_text_after(*rest, i + 1);
            return true;
        }
        if (rest->at[i] == '\\' && i + 1 < rest->length && (rest->at[i + 1] == '"' || rest->at[i + 1] == '\\'))
            i++;
        pk_out_char(text, rest->at[i]);
    }
    return false;
}

/* {"key":"value", "key":"value"} */
static bool read_labels(struct reader *reader, struct pk_text rest, struct pk_error *err) {
    struct pk_out key = {0}, value = {0};
    bool ok = true;
    while (ok && (pk_text_take(&rest, "{") || pk_text_take(&rest, ",")) && take_quoted(&rest, &key) &&
           pk_text_take(&rest, ":") && take_quoted(&rest, &value)) {
        struct pk_text name = pk_out_text(&key), text = pk_out_text(&value);
        ok = pk_out_flush(&key, err) && pk_out_flush(&value, err) &&
             pk_run_set_label(reader->import->run, &reader->labels, name.at, text, err);
    }
    pk_out_fini(&key);
    pk_out_fini(&value);
    return ok && (pk_text_take(&rest, "}") || pk_fail(err, PK_E_FORMAT, "expected labels as {\"KEY\":\"VALUE\"}"));
}

static bool read_line(struct reader *reader, struct pk_text line, struct pk_error *err) {
    struct pk_text word;
    if (pk_text_take(&line, "#")) {
        if (reader->is_open && pk_text_take(&line, "labels:"))
            return read_labels(reader, line, err);
        /* Any other comment, such as the MemStats at the end, says nothing about stacks. Go writes an empty
         * stack as the frame 0x0. */
        return !reader->is_open || !pk_text_take_word(&line, &word) || !pk_text_starts(word, "0x") ||
               pk_text_is(word, "0x0") || read_frame(reader, word, line, err);
    }
    uint64_t *setting = reader->shape != CONTENTION || reader->is_open ? NULL
                        : pk_text_take(&line, "cycles/second=")        ? &reader->cycles_per_second
                        : pk_text_take(&line, "sampling period=")      ? &reader->period
                                                                       : NULL;
    if (!setting)
        return open_record(reader, line, err);
    return pk_text_take_decimal(&line, setting) || pk_fail(err, PK_E_FORMAT, "expected a number after '='");
}

static bool read_all(struct reader *reader, struct pk_error *err) {
    struct pk_text line;
    bool ok = read_heading(reader, err);
    while (ok && (ok = pk_lines_next(reader->import->input, &line, err)) && line.at)
        ok = read_line(reader, line, err);
    if (!ok || !close_record(reader, err) || !add_contentions(reader, err))
        return false;
    if (reader->counted < reader->total)
        return pk_fail(err, PK_E_FORMAT, "the records count %" PRIu64 " of %" PRIu64 ", so the file is truncated",
                       reader->counted, reader->total);
    return pk_dump_check_totals(reader->import->run, &reader->totals, &reader->sum, err);
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.import = import};
    bool ok = read_all(&reader, err) || pk_wrap_line(import->input, err);
    pk_vec_free(&reader.frames);
    pk_vec_free(&reader.contentions);
    pk_mapped_stacks_fini(&reader.addresses);
    return ok;
}

const struct pk_importer pk_importer_go_text = {
    .name = "go-text", .description = "Go's debug=1 text profiles", .sniff = sniff, .load = load};
