/* Finds new children, new threads and `exec` through /proc, where no perf event tells of them. */
#ifndef PK_RECORD_OUTSIDE_CENSUS_H
#define PK_RECORD_OUTSIDE_CENSUS_H

#include "record/outside/tasks.h"

/* Adds the children that have begun since the recording did, and marks the threads that have run as busy. */
void pk_census_take(struct pk_tasks *tasks);

/* Follows one task's `exec`, new threads and end, which may release it. True if it has run since the last call. */
bool pk_census_check(struct pk_tasks *tasks, struct pk_task *task);

bool pk_census_has_children(struct pk_tasks *tasks, struct pk_task *task);

#endif
