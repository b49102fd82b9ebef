/* Samples by ptrace, where perf events are denied. A thread is traced only for the moment of a sample, and only if it
 * is running: a lasting tracer would have to pass every signal on, and ignored signals would begin to interrupt calls.
 */
#ifndef PK_RECORD_OUTSIDE_TRACER_H
#define PK_RECORD_OUTSIDE_TRACER_H

#include "record/outside/tasks.h"
#include "record/transfer.h"

struct pk_traced {
    pid_t pid, tid;
    bool is_transferring;
    struct pk_transfer transfer;
};

/* Set `tasks` and zero the rest. */
struct pk_tracer {
    struct pk_tasks *tasks;
    PK_VEC(struct pk_traced) traced;
    uint64_t next_ns, next_census_ns, random;
    uint64_t refusals, spared; /* stops that the kernel denied, and that we did without */
    uint64_t foreign;          /* and those of 32-bit programs, whose calls we could not finish */
};

/* Call it after SIGCHLD too. Returns how long to wait. */
uint64_t pk_tracer_look(struct pk_tracer *tracer);
/* In its place where there are perf events: samples only the threads that are `due`. */
void pk_tracer_stop_due(struct pk_tracer *tracer);
/* Lets every thread go. */
void pk_tracer_fini(struct pk_tracer *tracer);

#endif
