/* What is kept of a trace while it is read, since its events come in any order. Set the two runs and zero the rest. */
#ifndef PK_INGEST_TRACE_TRACE_H
#define PK_INGEST_TRACE_TRACE_H

#include "ingest/trace/nest.h"
#include "ingest/v8/profile.h"

struct pk_trace_track {
    pk_string_id pid, tid, name;
    struct pk_trace_thread thread;
};

struct pk_trace_profile {
    struct pk_v8_profile v8;
    uint32_t track;
    bool has_head; /* its first event is there, which tells the thread and the start */
    pk_weight until_us;
};

struct pk_trace {
    struct pk_run *run;
    struct pk_v8_functions functions;
    PK_VEC(struct pk_trace_track) tracks;
    PK_VEC(struct pk_trace_profile) profiles;
    struct pk_map process_names; /* by pid */
    int64_t first_ns, last_ns;   /* of the duration events */
    uint32_t durations;
    int64_t async_events;
    bool is_inside_out; /* of two events with the same times, the inner one came first */
};

/* Adds it all to the run. */
PK_MUST_USE bool pk_trace_finish(struct pk_trace *trace, struct pk_error *err);
void pk_trace_fini(struct pk_trace *trace);

#endif
