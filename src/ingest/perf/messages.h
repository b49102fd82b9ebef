/* perf's own messages, which `perf script > FILE 2>&1` puts among the records. Those are buffered and the messages are
 * not, so one may interrupt a line anywhere. */
#ifndef PK_INGEST_PERF_MESSAGES_H
#define PK_INGEST_PERF_MESSAGES_H

#include "model/run.h"

/* A zeroed one is ready. */
struct pk_perf_messages {
    struct pk_out interrupted; /* the start of a line */
    struct pk_out loss;        /* the first message that says that records were lost */
    bool blank_follows;
    int64_t trace_errors;
};

/* The slow half of pk_perf_messages_remove. */
PK_MUST_USE bool pk_perf_messages_search(struct pk_perf_messages *messages, struct pk_text *line,
                                         struct pk_arena *memory, struct pk_error *err);

/* Empties a line that ends in a message, and joins what it had before that to the next line, in `memory`. */
PK_MUST_USE static inline bool pk_perf_messages_remove(struct pk_perf_messages *messages, struct pk_text *line,
                                                       struct pk_arena *memory, struct pk_error *err) {
    bool is_usual = !line->length || line->at[line->length - 1] == ')' || line->at[line->length - 1] == ' ';
    return (is_usual && !messages->interrupted.bytes.count) || pk_perf_messages_search(messages, line, memory, err);
}

/* Where the message in a line starts, or NULL. */
const char *pk_perf_find_message(struct pk_text line);
PK_MUST_USE bool pk_perf_messages_note(struct pk_perf_messages *messages, struct pk_run *run, struct pk_error *err);
void pk_perf_messages_fini(struct pk_perf_messages *messages);

#endif
