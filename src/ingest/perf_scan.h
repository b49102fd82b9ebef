/* The half of reading `perf script` that needs no run: it splits lines, parses headers and recognizes the frames that
 * it has seen before, which most are. For a large plain file it works a batch ahead, on a second thread. */
#ifndef PK_INGEST_PERF_SCAN_H
#define PK_INGEST_PERF_SCAN_H

#include "base/arena.h"
#include "base/digest_map.h"
#include "base/input.h"
#include "base/task.h"
#include "base/vec.h"
#include "ingest/perf_line.h"

/* One line. Both are 0 if it is blank. */
struct pk_perf_token {
    uint32_t id;   /* the same for the same line after a tab, or the same tail of a header; 0 for any other */
    uint32_t text; /* one more than an index of `texts`; 0 for a line after a tab whose id has come before */
};

struct pk_perf_text {
    struct pk_text line;
    struct pk_perf_header header; /* unless the line starts with a tab */
};

struct pk_perf_batch {
    uint64_t first_line; /* the number of the first token's */
    bool forgets;        /* ids start anew */
    bool is_last;
    bool ends_cut; /* the last token's line has no newline; it has its text unless it is blank and has no tab */
    PK_VEC(struct pk_perf_token) tokens;
    PK_VEC(struct pk_perf_text) texts;
    struct pk_arena memory;
};

/* Set `input` and zero the rest. Leave the input alone until pk_perf_scanner_fini. */
struct pk_perf_scanner {
    _Alignas(128) struct pk_input *input; /* so that the two threads share no line of the cache */
    struct pk_digest_map ids;
    struct pk_perf_batch batches[2], *filling;
    struct pk_task task; /* owns the input, `ids` and `filling` */
};

/* `*batch` owns nothing, and is valid until the next call. There is no call after the last batch.
 */
PK_MUST_USE bool pk_perf_scan(struct pk_perf_scanner *scanner, struct pk_perf_batch *batch, struct pk_error *err);
void pk_perf_scanner_fini(struct pk_perf_scanner *scanner);

#endif
