/* The half of reading `perf script` that needs no run. Nearly every line repeats an earlier one but for its time, and
 * is reduced to a few numbers. For a large plain file this works a batch ahead, on a second thread. */
#ifndef PK_INGEST_PERF_SCAN_H
#define PK_INGEST_PERF_SCAN_H

#include "base/containers/arena.h"
#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "base/io/input.h"
#include "base/task.h"
#include "ingest/perf/messages.h"

/* One line. */
struct pk_perf_token {
    enum {
        PK_PERF_BLANK,
        PK_PERF_FRAME,  /* a line after a tab, which has come before */
        PK_PERF_HEADER, /* the next of `headers`: it has a time, and its tail and its context have come before */
        PK_PERF_TEXT,   /* the next of `texts`: any other line */
    } kind;
    uint32_t id; /* the same for the same line after a tab, or the same tail of a header; otherwise 0 */
};

/* A context stands for the task and the event of a header with a time. They count from 1. */
struct pk_perf_known_header {
    int64_t time_ns;
    uint64_t period;
    uint32_t context;
};

struct pk_perf_text {
    struct pk_text line;
    uint32_t context; /* or 0 */
};

struct pk_perf_batch {
    uint64_t first_line; /* the number of the first token's */
    bool forgets;        /* ids and contexts start anew */
    bool is_last;
    bool ends_cut; /* the last token's line has no newline; it is a text, or blank */
    PK_VEC(struct pk_perf_token) tokens;
    PK_VEC(struct pk_perf_known_header) headers;
    PK_VEC(struct pk_perf_text) texts;
    struct pk_arena memory;
};

/* Set `input` and zero the rest. Leave the input alone until pk_perf_scanner_fini. */
struct pk_perf_scanner {
    _Alignas(128) struct pk_input *input; /* so that the two threads share no line of the cache */
    struct pk_map ids, contexts;
    struct pk_perf_batch batches[2], *filling;
    struct pk_perf_messages messages;
    struct pk_task task; /* owns the input, the maps and `filling` */
};

/* `*batch` owns nothing, and is valid until the next call. There is no call after the last batch.
 */
PK_MUST_USE bool pk_perf_scan(struct pk_perf_scanner *scanner, struct pk_perf_batch *batch, struct pk_error *err);
void pk_perf_scanner_fini(struct pk_perf_scanner *scanner);

#endif
