/* The perf events on the threads of a program, which its new threads and children inherit.
 *
 * Page faults are sampled twice: one in PK_FAULT_PERIOD always, and each one while they are few enough to be cheap. A
 * periodic sample stands for those of its faults that were not seen singly, so a slow leak is recorded exactly, and the
 * total is right however the two alternate.
 *
 * A new thread's clock starts a whole period afresh, so one that ends sooner is never sampled. While such threads hold
 * much of the time, a finer clock takes the place of the usual one.
 *
 * Waking for a sample costs more than reading it. So while samples hold all that is needed, they are read in batches,
 * and the kernel wakes us only for a ring that is half full. Otherwise each of them raises SIGCHLD. */
#ifndef PK_RECORD_OUTSIDE_EVENTS_H
#define PK_RECORD_OUTSIDE_EVENTS_H

#include "record/outside/rings.h"
#include "record/outside/tasks.h"

/* A prime, so that it keeps no step with a loop. */
enum { PK_FAULT_PERIOD = 127 };

enum pk_event_kind { PK_EVENT_CLOCK, PK_EVENT_FINE_CLOCK, PK_EVENT_SOME_FAULTS, PK_EVENT_EACH_FAULT, PK_EVENT_KINDS };

struct pk_perf_event {
    int fd;
    pid_t tid;
    enum pk_event_kind kind;
};

struct pk_perf_events {
    struct pk_tasks *tasks;
    struct pk_rings rings;
    PK_VEC(struct pk_perf_event) all;
    struct pk_map by_id; /* to 1 + an index */
    uint64_t lost;

    bool each_fault_is_on;
    uint64_t second_began_ns, faults_this_second;

    uint64_t fine_period_ns; /* 0 if the usual one is fine enough */
    bool fine_clock_is_on;
    uint64_t round_began_ns, exits_this_round, sampled_ns_this_round;

    bool is_prompt;
    uint64_t plain_samples; /* since a record last needed the process as it was then */
    uint64_t plain_samples_wanted;
};

/* Returns 0 or an errno value. `events` must start zeroed, and is to be closed after a failure too. */
int pk_perf_events_open(struct pk_perf_events *events, struct pk_tasks *tasks, struct pk_task *task);
void pk_perf_events_close(struct pk_perf_events *events);

static inline bool pk_event_is_clock(enum pk_event_kind kind) {
    return kind == PK_EVENT_CLOCK || kind == PK_EVENT_FINE_CLOCK;
}

/* Turns the sampling of each fault, the fine clock and the batches on or off, by what has been counted above. */
void pk_perf_events_pace(struct pk_perf_events *events, uint64_t now_ns);

#endif
