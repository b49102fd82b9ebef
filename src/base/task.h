/* One function that runs beside its caller. */
#ifndef PK_BASE_TASK_H
#define PK_BASE_TASK_H

#include "base/error.h"

#include <pthread.h>

/* Set `work` and `context`, and zero the rest. */
struct pk_task {
    bool (*work)(void *context, struct pk_error *err);
    void *context;
    pthread_t thread;
    cpu_set_t cpus; /* its creator's */
    bool threaded, ok;
    struct pk_error error;
};

/* Does the work at once if it is not `worth_a_thread`, or none can be had. */
void pk_task_start(struct pk_task *task, bool worth_a_thread);
/* For work that is no use without a thread. False if none can be had. */
bool pk_task_start_thread(struct pk_task *task);
/* Accepts a task that is zeroed, or has been waited for. */
void pk_task_wait(struct pk_task *task);
/* Waits for the work. True if it and the caller's own, `ok`, both succeeded; the caller's error comes first. */
PK_MUST_USE bool pk_task_finish(struct pk_task *task, bool ok, struct pk_error *err);

#endif
