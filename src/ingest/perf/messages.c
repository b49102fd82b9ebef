#include "ingest/perf/messages.h"

static const struct pk_note_kind loss_note = {"perf.said-lost", PK_NOTE_SERIOUS, .wording = "perf said: {}"};
static const struct pk_note_kind trace_note = {
    "perf.trace-errors", PK_NOTE_SERIOUS,
    .wording = "perf met {count} error{s} in decoding the hardware trace, so part of the trace is lost."};

#define TRACE_ERROR " instruction trace error type "

static const struct message {
    const char *start, *end;
    bool blank_follows;
} known[] = {
    {"Failed to open ", "continuing without symbols", false},
    {"/", " not found, continuing without symbols", false},
    {"[", " not found, continuing without symbols", false},
    {"no symbols found in ", "maybe install a debug package?", false},
    {"Warning:", "Warning:", false},
    {"Processed ", " chunks!", true},
    {"Processed ", "%!", true},
    {"Check IO/CPU", " overload!", true},
    {"", " out of order events recorded.", false},
    {"Kernel address maps ", " were restricted.", true},
    {"Check /proc/sys/kernel/kptr_restrict", "'perf record'.", true},
    {"As no suitable kallsyms ", "kernel samples", false},
    {"can't be resolved.", "resolved.", true},
    {"Samples in kernel modules ", "as well.", true},
    {"BFD: ", ".", false},
    {"addr2line: ", ".", false},
    {"[ perf record: ", " ]", false},
};

static const struct message *find_message(struct pk_text line, const char **start) {
    for (const struct message *message = known; message < known + PK_COUNT(known); message++) {
        if (!pk_text_ends(line, message->end))
            continue;
        /* One that starts with a file's name starts in the word before "with build id". */
        const char *after = message->start[0] && !message->start[1] ? pk_text_find(line, " with build id ") : NULL;
        const char *space = after ? memrchr(line.at, ' ', (size_t)(after - line.at)) : NULL;
        struct pk_text searched = after ? pk_text_between(space ? space : line.at, after) : line;
        if ((*start = *message->start ? pk_text_find(searched, message->start) : line.at))
            return message;
    }
    return NULL;
}

const char *pk_perf_find_message(struct pk_text line) {
    const char *start;
    return find_message(line, &start) ? start : pk_text_starts(line, TRACE_ERROR) ? line.at : NULL;
}

bool pk_perf_messages_search(struct pk_perf_messages *messages, struct pk_text *line, struct pk_arena *memory,
                             struct pk_error *err) {
    struct pk_out *interrupted = &messages->interrupted;
    const char *start = NULL, *end = line->at + line->length;
    const struct message *message = find_message(*line, &start);
    bool is_spacing = !line->length && messages->blank_follows;
    messages->blank_follows = message && message->blank_follows;
    if (message && !messages->loss.bytes.count && pk_text_find(pk_text_between(start, end), " and lost "))
        pk_out_bytes(&messages->loss, start, (size_t)(end - start));
    if (message || interrupted->bytes.count)
        pk_out_bytes(interrupted, line->at, (size_t)((message ? start : end) - line->at));
    if (interrupted->bytes.count > PK_MAX_RECORD_BYTES)
        return pk_fail(err, PK_E_LIMIT, "a line is longer than %zu MiB, which is the limit", PK_MAX_RECORD_BYTES >> 20);
    if (!pk_out_flush(interrupted, err))
        return false;
    if (!message && !is_spacing && interrupted->bytes.count) {
        *line = (struct pk_text){pk_arena_copy(memory, interrupted->bytes.items, interrupted->bytes.count),
                                 interrupted->bytes.count};
        pk_out_clear(interrupted);
        if (!line->at)
            return pk_fail_memory(err);
    }
    bool is_trace_error = pk_text_starts(*line, TRACE_ERROR);
    messages->trace_errors += is_trace_error;
    line->length = message || is_trace_error ? 0 : line->length;
    return true;
}

bool pk_perf_messages_note(struct pk_perf_messages *messages, struct pk_run *run, struct pk_error *err) {
    struct pk_text loss = pk_out_text(&messages->loss);
    return pk_out_flush(&messages->loss, err) &&
           (!loss.length || pk_run_add_note(run, &loss_note, PK_NOTE_VALUES(PK_TEXT(loss)), err)) &&
           (!messages->trace_errors ||
            pk_run_add_note(run, &trace_note, PK_NOTE_VALUES(PK_INT(messages->trace_errors)), err));
}

void pk_perf_messages_fini(struct pk_perf_messages *messages) {
    pk_out_fini(&messages->interrupted);
    pk_out_fini(&messages->loss);
}
