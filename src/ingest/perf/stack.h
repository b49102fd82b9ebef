/* Builds the stack of one `perf script` record from its frame and source lines, which come leaf first. */
#ifndef PK_INGEST_PERF_STACK_H
#define PK_INGEST_PERF_STACK_H

#include "ingest/perf/line.h"
#include "model/run.h"

struct pk_perf_entry {
    struct pk_frame frame;
    uint64_t address;
    pk_frame_id id; /* 0 if `frame` has yet to be interned */
    bool unresolved, is_parsed;
};

/* Set `run` and zero the rest. It serves one record after another. */
struct pk_perf_stack {
    struct pk_run *run;
    PK_VEC(struct pk_perf_entry) entries;
    bool has_modules;                   /* whether the file prints them, as far as it has been read */
    PK_VEC(struct pk_perf_entry) known; /* by the scanner's id; empty it when ids start anew */
};

/* Adds a line of a call graph. `id` is the scanner's, or 0. The line is read only if its id is new. */
PK_MUST_USE bool pk_perf_stack_add(struct pk_perf_stack *stack, uint32_t id, struct pk_text line, struct pk_error *err);
/* Likewise, the frame in the tail of a header, if it has one. */
PK_MUST_USE bool pk_perf_stack_add_tail(struct pk_perf_stack *stack, uint32_t id, struct pk_text tail,
                                        struct pk_error *err);
/* Gives the newest frame its file and line. */
PK_MUST_USE bool pk_perf_stack_locate(struct pk_perf_stack *stack, const struct pk_perf_source *source,
                                      struct pk_error *err);
/* Gives the stack, and empties `entries` for the next record. */
PK_MUST_USE bool pk_perf_stack_finish(struct pk_perf_stack *stack, pk_stack_id *id, struct pk_error *err);
void pk_perf_stack_fini(struct pk_perf_stack *stack);

#endif
