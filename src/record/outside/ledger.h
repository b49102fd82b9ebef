/* Checks the samples against the kernel's own counts, and writes what they leave unexplained as rows of its own. */
#ifndef PK_RECORD_OUTSIDE_LEDGER_H
#define PK_RECORD_OUTSIDE_LEDGER_H

#include "record/outside/tasks.h"

/* What the task has used so far is none of the recording's. */
void pk_ledger_open(struct pk_task *task);

/* Adds what is new to the thread's debt, and writes its time in the kernel if no sample will. False if it is gone. */
bool pk_ledger_read_thread(struct pk_tasks *tasks, struct pk_task *task, struct pk_task_thread *thread);
/* Since it was last read. */
bool pk_ledger_has_run(const struct pk_task *task);
/* False if it is gone. */
bool pk_ledger_read_task(struct pk_task *task, struct pk_proc_stat *stat);
/* Both, for a task that has run since the last time. */
void pk_ledger_read_all(struct pk_tasks *tasks);

/* Writes all that is still missing, or during a pause forgets it. The kernel adds a child to its parent's counts when
 * it is reaped, so those cannot be used if children may be older than the recording. */
void pk_ledger_settle(struct pk_tasks *tasks, bool has_older_children);

#endif
