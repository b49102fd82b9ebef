/* A perf sample holds the native stack alone, and by the time it is read an interpreter is at another line. So for a
 * process that has one, the sample only says that a thread is due to be stopped, and both stacks are read then. */
#ifndef PK_RECORD_OUTSIDE_INTERPRETERS_H
#define PK_RECORD_OUTSIDE_INTERPRETERS_H

#include "record/outside/tasks.h"

/* True if the sample is left to the tracer, and is not to be written. */
bool pk_task_defers(struct pk_tasks *tasks, struct pk_task *task, struct pk_task_thread *thread,
                    const struct pk_walk *walk, enum pk_debt debt);

#endif
