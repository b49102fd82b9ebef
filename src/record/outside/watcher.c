#include "record/outside/outside.h"

#include "record/outside/census.h"
#include "record/outside/ledger.h"
#include "record/outside/samples.h"
#include "record/outside/tracer.h"
#include "record/refusal.h"
#include "record/roll.h"
#include "symbol/elf/kernel.h"

#include <unistd.h>

enum {
    LOOK_NS = 20 * 1000 * 1000,
    BATCH_NS = 50 * 1000 * 1000,
    READING_NS = 100 * 1000 * 1000,
    READING_PATIENCE = 500,
    EXEC_NS = 2 * 1000 * 1000, /* until a new image's arguments can be read */
};

struct outside {
    struct pk_tasks tasks;
    int denial; /* why there are no perf events, or 0 */
    struct pk_perf_events events;
    struct pk_tracer tracer;
    bool has_older_children;
    uint64_t next_reading_ns;
};

static uint64_t shorter_period(const struct pkp_header *header) {
    uint64_t cpu_ns = header->cpu_period_ns, wall_ns = header->wall_period_ns;
    return cpu_ns && (!wall_ns || cpu_ns < wall_ns) ? cpu_ns : wall_ns;
}

static void describe_kernel(struct pk_stream *stream) {
    struct pk_kernel_identity kernel = pk_kernel_running();
    pk_stream_write_named(stream, PKP_KERNEL, PK_NUMBERS(kernel.text_start), kernel.build_id);
}

/* Opening events on thousands of threads takes a good part of a second, which is not to count as recorded. */
static void restart_clock(struct pkp_header *header) {
    header->start_ns = pk_os_clock_ns(CLOCK_MONOTONIC);
    header->start_unix_ns = pk_os_clock_ns(CLOCK_REALTIME);
}

static bool begin_sampling(struct pk_watch *watch, struct pk_task *task, struct pk_error *err) {
    struct outside *outside = watch->state;
    struct pk_tasks *tasks = &outside->tasks;
    struct pk_error ended;
    pk_task_list_threads(task);
    outside->denial = pk_perf_events_open(&outside->events, tasks, task);
    pk_ledger_open(task);
    if (!task->is_launcher)
        restart_clock(watch->monitor->file->header);
    outside->tracer.tasks = tasks;
    watch->on_signal = true;
    if (outside->denial) {
        pk_perf_events_close(&outside->events);
        tasks->sees_kernel = false;
        return pk_refusal_check_tracing(task->pid, outside->denial, err);
    }
    watch->fd = outside->events.rings.poll_fd;
    if (tasks->sees_kernel && tasks->period_ns)
        describe_kernel(pk_monitor_stream(watch->monitor, NULL));
    /* Mappings that are there already get no record, so they are read after the events have begun. */
    task->stacks.space.pid = pk_living_thread(task->pid);
    return task->is_launcher || pk_space_load(&task->stacks.space, &ended) ||
           pk_fail(err, ended.code, "cannot read process %d: %.900s", task->pid, ended.text);
}

static bool start(struct pk_watch *watch, struct pk_error *err) {
    struct pk_monitor *monitor = watch->monitor;
    const struct pkp_header *header = monitor->file->header;
    struct outside *outside;
    if (!(header->modes & (PKP_MODE_OUTSIDE | PKP_MODE_FAULTS)))
        return true;
    if (!pk_array_new(outside, 1, err))
        return false;
    watch->state = outside;
    struct pk_tasks *tasks = &outside->tasks;
    *tasks = (struct pk_tasks){.monitor = monitor, .is_paused = pk_monitor_is_paused(monitor)};
    tasks->began = pk_os_clock_ns(CLOCK_BOOTTIME) / (PK_NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
    if (header->modes & PKP_MODE_OUTSIDE)
        tasks->period_ns = shorter_period(header);
    else if (!(tasks->roll = pk_roll_new(monitor->file)))
        return pk_fail_memory(err);
    struct pk_task *task = pk_tasks_add(tasks, monitor->pid, NULL);
    if (!task)
        return pk_fail_memory(err);
    task->is_launcher = monitor->launched;
    if (!begin_sampling(watch, task, err))
        return false;
    outside->has_older_children = !monitor->launched && pk_census_has_children(tasks, task);
    pk_task_stream(tasks, task, NULL);
    pk_stream_write(pk_monitor_stream(monitor, NULL), PKP_OUTSIDE,
                    PK_NUMBERS((uint64_t)outside->denial, outside->has_older_children));
    return true;
}

static uint64_t take_events(struct outside *outside) {
    struct pk_tasks *tasks = &outside->tasks;
    pk_samples_take(&outside->events, tasks->now_ns);
    pk_tracer_stop_due(&outside->tracer);
    if (tasks->now_ns >= outside->next_reading_ns) {
        uint64_t before_ns = pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        pk_ledger_read_all(tasks);
        uint64_t pause_ns = (pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * READING_PATIENCE;
        outside->next_reading_ns = tasks->now_ns + (pause_ns > READING_NS ? pause_ns : READING_NS);
    }
    return tasks->now_ns < LOOK_NS ? EXEC_NS / 2 : outside->events.is_prompt ? LOOK_NS : BATCH_NS;
}

static uint64_t look(struct pk_watch *watch) {
    struct outside *outside = watch->state;
    struct pk_tasks *tasks = &outside->tasks;
    tasks->now_ns = pk_monitor_now_ns(watch->monitor);
    uint64_t pause_ns = outside->denial ? pk_tracer_look(&outside->tracer) : take_events(outside);
    /* The other watchers learn of a process from its image, which an idle one would never get otherwise. */
    for (size_t i = 0; i < tasks->all.count; i++)
        if (tasks->now_ns - tasks->all.items[i]->began_ns > EXEC_NS)
            pk_task_stream(tasks, tasks->all.items[i], NULL);
    if (tasks->is_paused != pk_monitor_is_paused(watch->monitor)) {
        pk_ledger_settle(tasks, outside->has_older_children);
        tasks->is_paused = !tasks->is_paused;
    }
    return pause_ns;
}

static void finish(struct pk_watch *watch) {
    struct outside *outside = watch->state;
    struct pk_tasks *tasks = &outside->tasks;
    struct pk_proc_stat stat;
    tasks->now_ns = pk_monitor_now_ns(watch->monitor);
    pk_tracer_fini(&outside->tracer);
    if (!outside->denial)
        pk_samples_take(&outside->events, tasks->now_ns);
    for (size_t i = tasks->all.count; i--;) {
        struct pk_task *task = tasks->all.items[i];
        bool is_there = pk_ledger_read_task(task, &stat);
        if (is_there && task->is_launcher)
            pk_task_exec(tasks, task, stat.name);
        else if (!is_there && task->pid != watch->monitor->pid)
            pk_tasks_end(tasks, task, PKP_END_EXIT);
    }
    pk_ledger_settle(tasks, outside->has_older_children);
    const struct pk_tracer *tracer = &outside->tracer;
    if (outside->events.lost || tracer->refusals || tracer->spared || tracer->foreign)
        pk_stream_write(pk_monitor_stream(watch->monitor, NULL), PKP_MISSED,
                        PK_NUMBERS(outside->events.lost, tracer->refusals, tracer->spared, tracer->foreign));
    pk_perf_events_close(&outside->events);
    while (tasks->all.count) {
        struct pk_task *task = tasks->all.items[0];
        bool lives = task->threads.count && pk_ledger_read_task(task, &stat) && (stat.state != 'Z' || stat.threads > 1);
        pk_tasks_end(tasks, task, lives ? PKP_END_STOP : PKP_END_EXIT);
    }
}

static void stop(struct pk_watch *watch) {
    struct outside *outside = watch->state;
    pk_tracer_fini(&outside->tracer);
    pk_perf_events_close(&outside->events);
    pk_tasks_fini(&outside->tasks);
    free(outside);
}

const struct pk_watcher pk_watcher_outside = {.start = start, .look = look, .finish = finish, .stop = stop};
