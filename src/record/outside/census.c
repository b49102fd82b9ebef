#include "record/outside/census.h"

#include "record/outside/ledger.h"

#include <dirent.h>

/* A process that is given a pid again has another inode in /proc, so each is asked for its parent only once. */
static bool find_children(struct pk_tasks *tasks, bool adds) {
    struct pk_map present = {0};
    struct pk_error asked_again;
    bool any = false;
    DIR *folder = opendir("/proc");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        uint64_t key = pk_pair((uint32_t)pid, (uint32_t)entry->d_ino);
        struct pk_proc_stat stat;
        if (!pid || !pk_map_set(&present, key, 1, &asked_again) || pk_map_get(&tasks->asked, key) ||
            pk_tasks_find(tasks, pid) || !pk_task_stat(pid, 0, &stat))
            continue;
        struct pk_task *parent = pk_tasks_find(tasks, stat.parent);
        any |= parent != NULL;
        if (parent && adds && stat.started >= tasks->began && stat.state != 'Z')
            pk_tasks_add(tasks, pid, parent);
    }
    if (folder)
        closedir(folder);
    pk_map_fini(&tasks->asked);
    tasks->asked = present;
    return any;
}

bool pk_census_begin(struct pk_tasks *tasks) {
    return find_children(tasks, false);
}

void pk_census_take(struct pk_tasks *tasks) {
    find_children(tasks, true);
    for (size_t i = 0; i < tasks->all.count; i++) {
        struct pk_task *task = tasks->all.items[i];
        if (task->read.cpu_ns == task->census_cpu_ns)
            continue;
        task->census_cpu_ns = task->read.cpu_ns;
        pk_task_list_threads(task);
        for (size_t j = task->threads.count; j--;)
            if (!task->threads.items[j].is_busy && !pk_ledger_read_thread(tasks, task, &task->threads.items[j]))
                pk_task_remove_thread(task, task->threads.items[j].tid);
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
