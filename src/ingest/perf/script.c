/* The text of `perf script`: records of a header line and, with a call graph, indented frames. */
#include "base/containers/map.h"
#include "ingest/kit/importer.h"
#include "ingest/kit/lines.h"
#include "ingest/perf/scan.h"
#include "ingest/perf/stack.h"
#include "ingest/perf/tally.h"

static const struct pk_note_kind unnamed_addresses = {
    "perf.unnamed-addresses", PK_NOTE_CAUTION,
    .wording = "{}% of the samples end at an address that perf did not name. --group=module shows where. Install the"
               " debug symbols of those files, and run `perf script` again."};
static const struct pk_note_kind early_samples = {
    "perf.early-samples", PK_NOTE_HINT, .wording = "Samples dated before the first one ({}) count as at its time."};

enum { MAX_THREADS = 1 << 20, TOKENS_AHEAD = 16 };

/* What the task and the event of a header come to. */
struct context {
    pk_labels_id labels;
    struct pk_perf_event event;
};

struct record {
    bool open, has_header, has_chain;
    int64_t time_ns;
    uint64_t period;
    struct context context;
};

struct reader {
    struct pk_run *run;
    struct pk_perf_tally tally;
    struct pk_perf_stack stack;
    struct record record;
    bool after_frame; /* so a source line may follow */
    bool has_frames, has_events;
    bool is_bare; /* its records have no headers */

    struct pk_strtab event_names, tasks;
    PK_VEC(struct pk_perf_event) events; /* by id in `event_names` */
    struct pk_map labels;                /* by task and event */
    PK_VEC(struct context) contexts;     /* by the scanner's id */

    int64_t origin_ns;
    uint64_t records, unresolved, early;
    pk_weight lost;
};

/* Recognition. */

static bool is_padded_frame(struct pk_text line) {
    enum { TAB_AND_ADDRESS = 17 };
    struct pk_text rest = line;
    uint64_t address;
    return pk_text_starts(line, "\t") && pk_text_take_hex(&rest, &address) && rest.at - line.at == TAB_AND_ADDRESS &&
           (!rest.length || pk_is_blank(rest.at[0]));
}

/* A line of folded stacks can hold anything, but ends in a number. A header that does so has other signs. */
static bool is_clear_header(struct pk_text line) {
    struct pk_perf_header header;
    pk_perf_parse_header(line, &header);
    if (header.has_time && header.notice.length)
        return true;
    struct pk_text trimmed = pk_text_trim(line);
    const char *space = memrchr(trimmed.at, ' ', trimmed.length);
    struct pk_text last = space ? pk_text_between(space + 1, trimmed.at + trimmed.length) : trimmed;
    pk_weight count;
    if (space && pk_weight_take(&last, &count) && !last.length)
        return header.has_time && header.event.length && pk_perf_parse_task(&header).tid.length;
    return header.has_time || pk_perf_find_frame(header.tail).length || (header.event.length && header.has_period);
}

/* A frame that lost its tab, in a file without times. */
static bool is_frame_with_module(struct pk_text line) {
    struct pk_perf_frame frame;
    return pk_perf_parse_frame(line, &frame) && frame.symbol.length && frame.module.length;
}

static bool sniff(struct pk_text head) {
    if (memchr(head.at, 0, head.length < 256 ? head.length : 256))
        return false;
    char newline = pk_text_find(head, "\n") ? '\n' : '\r';
    int seen = 0;
    bool after_event = false;
    for (struct pk_text line; seen < 2 && pk_text_split(&head, newline, &line);) {
        struct pk_text text = pk_text_trim(line);
        if (pk_text_starts(line, "# captured on") || is_padded_frame(line) ||
            (after_event && is_frame_with_module(line)))
            return true;
        if (!text.length || line.at[0] == '#' || pk_perf_find_message(text) || pk_text_starts(text, "PERF_RECORD_"))
            continue;
        if (!seen++ && is_clear_header(line))
            return true;
        after_event = pk_text_ends(text, ":");
    }
    return false;
}

/* Events and threads. */

static bool find_labels(struct reader *reader, const struct pk_perf_header *header, uint32_t event_id,
                        pk_labels_id *labels, struct pk_error *err) {
    uint32_t task_id;
    if (!pk_strtab_intern(&reader->tasks, header->task, &task_id, err))
        return false;
    uint64_t key = pk_pair(task_id, event_id);
    if ((*labels = pk_map_get(&reader->labels, key)))
        return true;
    if (reader->labels.count == MAX_THREADS || reader->tasks.bytes > PK_MAX_TEXT_BYTES)
        return pk_fail(err, PK_E_LIMIT, "more than %d threads, by CPU and event, which is the limit", MAX_THREADS);
    struct pk_perf_task task = pk_perf_parse_task(header);
    return pk_perf_tally_labels(&reader->tally, task.name, task.pid, task.tid, header->event, labels, err) &&
           (!*labels || pk_map_set(&reader->labels, key, *labels, err));
}

static bool find_context(struct reader *reader, const struct pk_perf_header *header, struct context *context,
                         struct pk_error *err) {
    uint32_t id;
    if (!pk_strtab_intern(&reader->event_names, header->event, &id, err) ||
        !pk_vec_extend(&reader->events, (size_t)id + 1, err))
        return false;
    struct pk_perf_event *event = &reader->events.items[id];
    if (!event->seen && !pk_perf_tally_event(&reader->tally, header->event, header->has_period, event, err))
        return false;
    context->event = *event;
    return find_labels(reader, header, id, &context->labels, err);
}

/* Records. */

static bool finish_record(struct reader *reader, struct pk_error *err) {
    struct record *record = &reader->record;
    if (!record->open)
        return true;
    record->open = reader->after_frame = false;
    reader->records++;
    reader->is_bare |= !record->has_header;
    reader->has_frames |= reader->stack.entries.count > 0;
    reader->unresolved += reader->stack.entries.count && reader->stack.entries.items[0].unresolved;
    pk_stack_id stack;
    return pk_perf_stack_finish(&reader->stack, &stack, err) &&
           pk_perf_tally_add(&reader->tally, record->context.event, record->time_ns, record->period, stack,
                             record->context.labels, err);
}

/* Every record has the fields of the first, which tells a header from stray text. */
static bool check_fields(struct reader *reader, struct pk_text line, const struct pk_perf_header *header,
                         struct pk_error *err) {
    if (!reader->records) {
        reader->origin_ns = header->time_ns;
        reader->has_events = header->event.length > 0;
        return !header->has_time || pk_perf_tally_keep_times(&reader->tally, err);
    }
    if (reader->is_bare)
        return pk_fail(err, PK_E_FORMAT, "frames come before this first header, so the file's start is truncated");
    if (header->has_time != (reader->tally.ticks != NULL) || (reader->has_events && !header->event.length))
        return pk_fail(err, PK_E_FORMAT, "expected a frame, or a header like the first, not '%.*s'", PK_QUOTE(line));
    return true;
}

/* `tail` is read only if its id is new. */
static bool open_record(struct reader *reader, struct pk_perf_known_header header, uint32_t tail_id,
                        struct pk_text tail, struct pk_error *err) {
    reader->record = (struct record){
        .open = true, .has_header = true, .period = header.period, .context = reader->contexts.items[header.context]};
    if (header.time_ns >= reader->origin_ns)
        reader->record.time_ns = header.time_ns - reader->origin_ns;
    else
        reader->early++;
    if (!pk_perf_stack_add_tail(&reader->stack, tail_id, tail, err))
        return false;
    reader->after_frame = reader->stack.entries.count > 0;
    return true;
}

static bool read_header(struct reader *reader, const struct pk_perf_text *text, const struct pk_perf_header *header,
                        uint32_t tail_id, struct pk_error *err) {
    struct pk_perf_known_header known = {header->time_ns, header->period, text->context};
    return finish_record(reader, err) && check_fields(reader, text->line, header, err) &&
           pk_vec_extend(&reader->contexts, (size_t)known.context + 1, err) &&
           find_context(reader, header, &reader->contexts.items[known.context], err) &&
           open_record(reader, known, tail_id, header->tail, err);
}

static bool add_frame(struct reader *reader, uint32_t id, struct pk_text line, struct pk_error *err) {
    if (!reader->record.open) /* -F can leave the header empty */
        reader->record = (struct record){.open = true};
    if (!reader->record.has_chain) /* what looked like a frame in the header was a data address */
        reader->stack.entries.count = 0;
    reader->record.has_chain = reader->after_frame = true;
    return pk_perf_stack_add(&reader->stack, id, line, err);
}

/* Lines. */

static bool read_comment(struct reader *reader, struct pk_text line, struct pk_error *err) {
    return !pk_text_take(&line, "# cmdline :") ||
           pk_run_string(reader->run, pk_text_trim(line), &pk_run_profile(reader->run)->command, err);
}

static void read_notice(struct reader *reader, struct pk_text notice) {
    uint64_t lost;
    if (pk_text_take(&notice, "PERF_RECORD_LOST") && pk_text_take(&notice, "lost") &&
        pk_text_take_decimal(&notice, &lost))
        reader->lost += pk_weight_of_unsigned(lost);
}

/* What -F +srccode, +insn and +iregs print after a call graph. */
static bool is_trailer(struct pk_text line) {
    return (line.length > 1 && line.at[0] == '|' && pk_is_digit(line.at[1])) || pk_text_starts(line, " insn:") ||
           pk_text_starts(line, " ilen:") || pk_text_starts(line, " ABI:");
}

/* A frame whose tab became spaces on its way through an editor or a web page. */
static bool is_respaced_frame(const struct reader *reader, struct pk_text line) {
    struct pk_perf_frame frame;
    return reader->tally.ticks && line.at[0] == ' ' && pk_perf_parse_frame(line, &frame);
}

/* These judge a last line that has no newline, and so may stop anywhere. */
static bool is_cut_frame(const struct reader *reader, struct pk_text line) {
    struct pk_perf_frame frame;
    return !pk_perf_parse_frame(line, &frame) || (reader->stack.has_modules && !frame.module.length && !frame.inlined);
}

static bool is_cut_header(const struct reader *reader, const struct pk_perf_header *header) {
    struct pk_text frame = pk_perf_find_frame(header->tail);
    if (frame.length)
        return is_cut_frame(reader, frame);
    bool is_first = !reader->records && !reader->record.open;
    return is_first || reader->has_frames || reader->stack.entries.count;
}

static bool fail_cut(struct pk_error *err) {
    return pk_fail(err, PK_E_FORMAT, "a record stops short");
}

static bool read_unindented(struct reader *reader, const struct pk_perf_text *text, uint32_t tail_id, bool was_cut,
                            struct pk_error *err) {
    struct pk_text line = text->line;
    struct pk_perf_header header;
    pk_perf_parse_header(line, &header);
    struct pk_perf_source source;
    bool after_frame = reader->after_frame;
    reader->after_frame = false;
    if (header.notice.length) {
        read_notice(reader, header.notice);
        return true;
    }
    if (!header.has_time) {
        if (line.at[0] == '#')
            return read_comment(reader, line, err);
        if (is_trailer(line))
            return true;
        if (!header.tail.length && after_frame && line.at[0] == ' ' && pk_perf_parse_source(line, &source))
            return pk_perf_stack_locate(&reader->stack, &source, err);
        if (is_respaced_frame(reader, line) ||
            (reader->has_events && !header.event.length && is_frame_with_module(line)))
            return was_cut && is_cut_frame(reader, line) ? fail_cut(err) : add_frame(reader, 0, line, err);
    }
    return was_cut && is_cut_header(reader, &header) ? fail_cut(err) : read_header(reader, text, &header, tail_id, err);
}

/* Moves the batch past the header or the text that the token takes. */
static bool read_token(struct reader *reader, struct pk_perf_batch *batch, struct pk_perf_token token, bool was_cut,
                       struct pk_error *err) {
    const struct pk_text unread = {"", 0};
    if (token.kind == PK_PERF_FRAME)
        return add_frame(reader, token.id, unread, err);
    if (token.kind == PK_PERF_HEADER)
        return finish_record(reader, err) && open_record(reader, *batch->headers.items++, token.id, unread, err);
    if (token.kind == PK_PERF_BLANK) /* The next header ends a record, so that stray blank lines do no harm. */
        return reader->record.has_header || finish_record(reader, err);
    const struct pk_perf_text *text = batch->texts.items++;
    if (text->line.at[0] != '\t')
        return read_unindented(reader, text, token.id, was_cut, err);
    return was_cut && is_cut_frame(reader, text->line) ? fail_cut(err) : add_frame(reader, token.id, text->line, err);
}

static bool read_batch(struct reader *reader, struct pk_perf_batch *batch, struct pk_error *err) {
    if (batch->forgets)
        reader->stack.known.count = 0;
    for (size_t i = 0; i < batch->tokens.count; i++) {
        uint32_t soon = i + TOKENS_AHEAD < batch->tokens.count ? batch->tokens.items[i + TOKENS_AHEAD].id : 0;
        if (soon < reader->stack.known.count) {
            __builtin_prefetch(&reader->stack.known.items[soon]);
            __builtin_prefetch(&reader->stack.known.items[soon].is_parsed);
        }
        bool was_cut = batch->ends_cut && i + 1 == batch->tokens.count;
        if (!read_token(reader, batch, batch->tokens.items[i], was_cut, err)) {
            pk_lines_blame(batch->first_line + i, was_cut, err);
            return false;
        }
    }
    return true;
}

static bool read_lines(struct reader *reader, struct pk_input *input, struct pk_error *err) {
    struct pk_perf_scanner scanner = {.input = input};
    bool ok = true;
    for (struct pk_perf_batch batch = {0}; ok && !batch.is_last;)
        ok = pk_perf_scan(&scanner, &batch, err) && read_batch(reader, &batch, err);
    ok = ok && pk_perf_messages_note(&scanner.messages, reader->run, err);
    pk_perf_scanner_fini(&scanner);
    return ok && finish_record(reader, err);
}

/* The end. */

static bool add_notes(const struct reader *reader, struct pk_error *err) {
    struct pk_run *run = reader->run;
    double unresolved_percent = 100 * (double)reader->unresolved / (double)reader->records;
    return (unresolved_percent < 1 ||
            pk_run_add_note(run, &unnamed_addresses, PK_NOTE_VALUES(PK_INT(unresolved_percent + 0.5)), err)) &&
           (!reader->early || pk_run_add_note(run, &early_samples, PK_NOTE_VALUES(PK_INT(reader->early)), err));
}

static bool finish(struct reader *reader, struct pk_error *err) {
    if (!reader->records)
        return pk_fail(err, PK_E_FORMAT, "it holds no samples");
    if (!reader->has_frames && !reader->tally.ticks && !reader->has_events)
        return pk_fail(err, PK_E_FORMAT, "it has no times, events or frames, so it is not the text of `perf script`");
    return pk_perf_tally_finish(&reader->tally, reader->lost, err) && add_notes(reader, err);
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.run = import->run, .stack.run = import->run};
    bool ok = pk_perf_tally_open(&reader.tally, reader.run, err) && read_lines(&reader, import->input, err) &&
              finish(&reader, err);
    pk_perf_tally_fini(&reader.tally);
    pk_perf_stack_fini(&reader.stack);
    pk_strtab_fini(&reader.event_names);
    pk_strtab_fini(&reader.tasks);
    pk_vec_free(&reader.events);
    pk_map_fini(&reader.labels);
    pk_vec_free(&reader.contexts);
    return ok;
}

const struct pk_importer pk_importer_perf_script = {.name = "perf-script",
                                                    .description = "the text of `perf script`",
                                                    .extensions = "perf script",
                                                    .sniff = sniff,
                                                    .is_guess = true,
                                                    .load = load};
