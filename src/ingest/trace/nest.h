/* The duration events of one thread of a trace. They come in any order, and form stacks by how they nest in time. */
#ifndef PK_INGEST_TRACE_NEST_H
#define PK_INGEST_TRACE_NEST_H

#include "model/events/events.h"

/* In place of an end. */
#define PK_TRACE_OPEN INT64_MAX    /* a beginning, whose end is another event */
#define PK_TRACE_CLOSE INT64_MIN   /* that event */
#define PK_TRACE_UNENDED INT64_MAX /* a span that was still running */

struct pk_trace_event {
    int64_t start_ns, end_ns;
    pk_frame_id frame; /* an end may have none */
    pk_string_id detail;
    uint32_t order; /* among events of the same times, the outer one is lower */
};

struct pk_trace_thread {
    PK_VEC(struct pk_trace_event) spans, edges; /* those with both ends, and the others */
    pk_labels_id labels;
};

/* One file's. Set `run`, `events` and `measure`, and zero the rest. */
struct pk_trace_nest {
    struct pk_run *run;
    struct pk_events *events;
    uint32_t measure;
    int64_t origin_ns, last_ns, slice_ns;
    int64_t unclosed, unopened, clipped;
    pk_weight covered; /* by the spans of the threads that were paired */
};

/* Makes spans of the edges, and sorts them. `last_ns` must be set. */
PK_MUST_USE bool pk_trace_pair(struct pk_trace_nest *nest, struct pk_trace_thread *thread, struct pk_error *err);
/* Adds the time of each span less that of its children. `origin_ns` and `slice_ns` must be set. */
PK_MUST_USE bool pk_trace_weigh(struct pk_trace_nest *nest, const struct pk_trace_thread *thread, struct pk_error *err);

#endif
