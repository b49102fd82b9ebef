#include "record/outside/ledger.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t most(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* `stat` counts in hundredths of a second. `schedstat` is exact, but not every kernel has it. */
static bool read_thread(pid_t pid, struct pk_task_thread *thread, struct pk_usage *usage) {
    char path[64], buffer[96];
    struct pk_proc_stat stat;
    snprintf(path, sizeof path, "/proc/%d/task/%d/schedstat", pid, thread->tid);
    bool keeps = thread->is_busy && thread->read.cpu_ns;
    struct pk_text rest =
        pk_proc_read_often(AT_FDCWD, path, keeps ? &thread->schedstat_fd : NULL, buffer, sizeof buffer);
    uint64_t ran_ns = 0;
    if (pk_text_take_decimal(&rest, &ran_ns) && ran_ns && (int64_t)ran_ns == thread->read.cpu_ns && !thread->is_busy) {
        *usage = thread->read;
        return true;
    }
    if (!pk_task_stat(pid, thread->tid, keeps ? &thread->stat_fd : NULL, &stat))
        return false;
    *usage = (struct pk_usage){most((int64_t)ran_ns, (int64_t)(stat.user_ns + stat.kernel_ns)), (int64_t)stat.kernel_ns,
                               (int64_t)stat.faults};
    thread->is_runnable = stat.state == 'R';
    if (strcmp(thread->name, stat.name) != 0) {
        memcpy(thread->name, stat.name, sizeof thread->name);
        thread->is_named = false;
    }
    return true;
}

static void add_difference(struct pk_usage *sum, const struct pk_usage *now, const struct pk_usage *before) {
    sum->cpu_ns += most(now->cpu_ns - before->cpu_ns, 0);
    sum->kernel_ns += most(now->kernel_ns - before->kernel_ns, 0);
    sum->faults += most(now->faults - before->faults, 0);
}

static void write_unsampled(struct pk_stream *stream, enum pkp_unsampled row, pid_t tid, struct pk_usage usage) {
    uint64_t bytes = (uint64_t)usage.faults * (uint64_t)getpagesize();
    if (usage.cpu_ns || bytes)
        pk_stream_write(stream, PKP_UNSAMPLED, PK_NUMBERS(row, (uint64_t)tid, (uint64_t)usage.cpu_ns, bytes));
}

bool pk_ledger_read_thread(struct pk_tasks *tasks, struct pk_task *task, struct pk_task_thread *thread) {
    struct pk_usage usage, *owed = &thread->owed;
    if (!read_thread(task->pid, thread, &usage))
        return false;
    thread->is_busy = usage.cpu_ns != thread->read.cpu_ns || thread->is_runnable;
    add_difference(owed, &usage, &thread->read);
    thread->read = usage;
    struct pk_usage kernel = {.cpu_ns = least(owed->cpu_ns, owed->kernel_ns)};
    if ((tasks->sees_kernel && !task->is_interpreted) || tasks->is_paused || !tasks->period_ns || kernel.cpu_ns <= 0 ||
        !pk_task_stream(tasks, task, thread))
        return true;
    write_unsampled(&task->stream, PKP_UNSAMPLED_KERNEL, thread->tid, kernel);
    owed->cpu_ns -= kernel.cpu_ns;
    owed->kernel_ns -= kernel.cpu_ns;
    tasks->written.cpu_ns += kernel.cpu_ns;
    tasks->written.kernel_ns += kernel.cpu_ns;
    return true;
}

static int64_t cpu_ns_of(pid_t pid) {
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) == 0 ? (int64_t)pk_os_clock_ns(clock) : 0;
}

bool pk_ledger_has_run(const struct pk_task *task) {
    return cpu_ns_of(task->pid) != task->read.cpu_ns;
}

bool pk_ledger_read_task(struct pk_task *task, struct pk_proc_stat *stat) {
    int64_t cpu_ns = cpu_ns_of(task->pid);
    if (!pk_task_stat(task->pid, 0, &task->stat_fd, stat) || stat->started != task->started)
        return false;
    task->is_32_bit = stat->is_32_bit;
    task->read = (struct pk_usage){most(cpu_ns, task->read.cpu_ns), (int64_t)stat->kernel_ns, (int64_t)stat->faults};
    task->children_read = (struct pk_usage){(int64_t)stat->children_cpu_ns, (int64_t)stat->children_kernel_ns,
                                            (int64_t)stat->children_faults};
    return true;
}

void pk_ledger_open(struct pk_task *task) {
    struct pk_proc_stat stat;
    pk_ledger_read_task(task, &stat);
    task->base = task->read;
    task->children_base = task->children_read;
    for (struct pk_task_thread *thread = task->threads.items; thread < task->threads.items + task->threads.count;
         thread++)
        read_thread(task->pid, thread, &thread->read);
}

static void read_task_and_threads(struct pk_tasks *tasks, struct pk_task *task) {
    struct pk_proc_stat stat;
    if (pk_ledger_read_task(task, &stat))
        for (size_t i = 0; i < task->threads.count; i++)
            pk_ledger_read_thread(tasks, task, &task->threads.items[i]);
}

void pk_ledger_read_all(struct pk_tasks *tasks) {
    for (size_t i = 0; i < tasks->all.count; i++)
        if (pk_ledger_has_run(tasks->all.items[i]))
            read_task_and_threads(tasks, tasks->all.items[i]);
}

/* A process that has ended is known as it was last read, and whole through its parent once that has reaped it. */
static struct pk_usage total_of(const struct pk_tasks *tasks, bool has_older_children) {
    struct pk_usage living = {0}, reaped = {0};
    for (size_t i = 0; i < tasks->all.count; i++) {
        const struct pk_task *task = tasks->all.items[i];
        add_difference(&living, &task->read, &task->base);
        if (!has_older_children || task->pid != tasks->monitor->pid)
            add_difference(&reaped, &task->children_read, &task->children_base);
    }
    return (struct pk_usage){living.cpu_ns + most(reaped.cpu_ns, tasks->ended.cpu_ns),
                             living.kernel_ns + most(reaped.kernel_ns, tasks->ended.kernel_ns),
                             living.faults + most(reaped.faults, tasks->ended.faults)};
}

void pk_ledger_settle(struct pk_tasks *tasks, bool has_older_children) {
    struct pk_usage unseen = {0}, kernel = {0};
    for (size_t i = 0; i < tasks->all.count; i++) {
        struct pk_task *task = tasks->all.items[i];
        read_task_and_threads(tasks, task);
        for (size_t j = 0; j < task->threads.count; j++) {
            task->threads.items[j].owed = (struct pk_usage){0};
            task->threads.items[j].huge_bytes = 0;
        }
    }
    struct pk_usage total = total_of(tasks, has_older_children), missing = {0};
    add_difference(&missing, &total, &tasks->written);
    add_difference(&tasks->written, &missing, &(struct pk_usage){0});
    if (tasks->period_ns) {
        kernel.cpu_ns = tasks->sees_kernel ? 0 : least(missing.kernel_ns, missing.cpu_ns);
        unseen.cpu_ns = missing.cpu_ns - kernel.cpu_ns;
    }
    /* A sampler inside takes faults of its own, which the kernel's count cannot tell from the program's. */
    if (pk_tasks_header(tasks)->modes & PKP_MODE_FAULTS && !pk_tasks_header(tasks)->heap_interval && !tasks->roll)
        unseen.faults = missing.faults;
    unseen.faults += (int64_t)tasks->huge_bytes / getpagesize();
    tasks->huge_bytes = 0;
    struct pk_stream *stream = NULL;
    if (tasks->met == 1 && tasks->all.count)
        stream = pk_task_stream(tasks, tasks->all.items[0], NULL);
    if (!stream)
        stream = pk_monitor_stream(tasks->monitor, NULL);
    if (!tasks->is_paused) {
        write_unsampled(stream, PKP_UNSAMPLED_KERNEL, 0, kernel);
        write_unsampled(stream, PKP_UNSAMPLED_UNSEEN, 0, unseen);
    }
}
