#include "base/task.h"

static void *run(void *argument) {
    struct pk_task *task = argument;
    task->ok = task->work(task->context, &task->error);
    return NULL;
}

void pk_task_start(struct pk_task *task, bool worth_a_thread) {
    task->threaded = worth_a_thread && pthread_create(&task->thread, NULL, run, task) == 0;
    if (!task->threaded)
        run(task);
}

void pk_task_wait(struct pk_task *task) {
    if (task->threaded)
        pthread_join(task->thread, NULL);
    task->threaded = false;
}

bool pk_task_finish(struct pk_task *task, bool ok, struct pk_error *err) {
    pk_task_wait(task);
    if (ok && !task->ok)
        *err = task->error;
    return ok && task->ok;
}
