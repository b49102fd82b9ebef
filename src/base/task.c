#include "base/task.h"

static void *run(void *argument) {
    struct pk_task *task = argument;
    task->ok = task->work(task->context, &task->error);
    return NULL;
}

static void *roam_and_run(void *argument) {
    const struct pk_task *task = argument;
    sched_setaffinity(0, sizeof task->cpus, &task->cpus);
    return run(argument);
}

/* Linux often starts a thread on its creator's CPU, and a short one ends before it is moved. So it is made to start on
 * another, and is free to move from then on. */
static bool start_elsewhere(struct pk_task *task) {
    int here = sched_getcpu();
    pthread_attr_t attributes;
    if (here < 0 || sched_getaffinity(0, sizeof task->cpus, &task->cpus) != 0 || pthread_attr_init(&attributes) != 0)
        return false;
    cpu_set_t others = task->cpus;
    CPU_CLR((size_t)here, &others);
    bool started = CPU_COUNT(&others) && pthread_attr_setaffinity_np(&attributes, sizeof others, &others) == 0 &&
                   pthread_create(&task->thread, &attributes, roam_and_run, task) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

bool pk_task_start_thread(struct pk_task *task) {
    return task->threaded = start_elsewhere(task) || pthread_create(&task->thread, NULL, run, task) == 0;
}

void pk_task_start(struct pk_task *task, bool worth_a_thread) {
    task->threaded = false;
    if (!worth_a_thread || !pk_task_start_thread(task))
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
