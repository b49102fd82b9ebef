#include "record/outside/census.h"

#include "record/outside/ledger.h"

#include <fcntl.h>
#include <stdio.h>

static bool find_children(struct pk_tasks *tasks, struct pk_task *parent, pid_t tid, bool adds) {
    char path[64], buffer[16384];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", parent->pid, tid);
    struct pk_text rest = pk_proc_read(AT_FDCWD, path, buffer, sizeof buffer);
    struct pk_proc_stat stat;
    bool any = rest.length;
    for (uint64_t pid; adds && pk_text_take_decimal(&rest, &pid) && rest.length;) /* each ends with a space */
        if (!pk_tasks_find(tasks, (pid_t)pid) && pk_task_stat((pid_t)pid, 0, NULL, &stat) &&
            stat.started >= tasks->began && stat.state != 'Z')
            pk_tasks_add(tasks, (pid_t)pid, parent);
    return any;
}

bool pk_census_has_children(struct pk_tasks *tasks, struct pk_task *task) {
    for (size_t i = 0; i < task->threads.count; i++)
        if (find_children(tasks, task, task->threads.items[i].tid, false))
            return true;
    return false;
}

void pk_census_take(struct pk_tasks *tasks) {
    for (size_t i = 0; i < tasks->all.count; i++) {
        struct pk_task *task = tasks->all.items[i];
        if (task->read.cpu_ns == task->census_cpu_ns)
            continue;
        task->census_cpu_ns = task->read.cpu_ns;
        for (size_t j = task->threads.count; j--;) {
            struct pk_task_thread *thread = &task->threads.items[j];
            find_children(tasks, task, thread->tid, true);
            if (!thread->is_busy && !pk_ledger_read_thread(tasks, task, thread))
                pk_task_remove_thread(task, thread->tid);
        }
    }
}

bool pk_census_check(struct pk_tasks *tasks, struct pk_task *task) {
    struct pk_proc_stat stat;
    if (!pk_ledger_has_run(task))
        return false;
    if (!pk_ledger_read_task(task, &stat)) {
        if (task->pid != tasks->monitor->pid)
            pk_tasks_end(tasks, task, PKP_END_EXIT);
        return false;
    }
    if (stat.layout && stat.layout != task->layout) {
        task->layout = stat.layout;
        pk_task_exec(tasks, task, stat.name);
    }
    if (stat.threads > task->threads.count)
        pk_task_list_threads(task);
    if (task->threads.count == 1)
        task->threads.items[0].is_busy = true;
    return true;
}
