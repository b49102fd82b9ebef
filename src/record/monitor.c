#include "record/monitor.h"

#include "record/proc.h"
#include "record/refusal.h"
#include "record/roll.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_POLLED = 128, BEAT_NS = 100 * 1000 * 1000, SHORTEST_BEAT_NS = BEAT_NS / 16, ROLL_PERIOD_NS = BEAT_NS / 4 };

static struct pk_monitor *monitors;

uint64_t pk_monitor_now_ns(const struct pk_monitor *monitor) {
    return pk_os_clock_ns(CLOCK_MONOTONIC) - monitor->file->header->start_ns;
}

struct pk_stream *pk_monitor_stream(struct pk_monitor *monitor, struct pk_process *process) {
    struct pk_stream *stream = process ? &process->stream : &monitor->stream;
    uint64_t now_ns = pk_monitor_now_ns(monitor), duration_ns = monitor->file->header->duration_ns;
    if (!stream->file)
        pk_stream_init(stream, monitor->file, process ? process->image : 0);
    stream->now_ns = duration_ns && now_ns > duration_ns ? duration_ns : now_ns;
    return stream;
}

struct pk_process *pk_monitor_find(const struct pk_monitor *monitor, pid_t pid) {
    for (size_t i = 0; i < monitor->processes.count; i++)
        if (monitor->processes.items[i]->pid == pid)
            return monitor->processes.items[i];
    return NULL;
}

bool pk_process_change_thread(struct pk_process *process) {
    struct pk_proc_stat stat;
    char first[32];
    pid_t tid = pk_living_thread(process->pid);
    int fd = tid == process->pid || tid == process->living_tid ? -1 : pk_proc_open(tid);
    snprintf(first, sizeof first, "task/%d/stat", process->pid);
    if (fd < 0 || !pk_proc_stat_often(fd, first, NULL, &stat) || stat.started != process->started) {
        pk_os_close(fd);
        return false;
    }
    pk_os_close(process->proc_fd);
    process->proc_fd = fd;
    process->living_tid = tid;
    return true;
}

static void free_process(struct pk_monitor *monitor, struct pk_process *process) {
    /* A command that is about to `exec` may hold a copy, so closing would not be enough. */
    epoll_ctl(monitor->exits_fd, EPOLL_CTL_DEL, process->exit_fd, NULL);
    pk_os_close(process->exit_fd);
    pk_os_close(process->proc_fd);
    pk_process_stacks_fini(&process->stacks);
    pk_stream_fini(&process->stream);
    free(process);
}

static void remove_process(struct pk_monitor *monitor, struct pk_process *process) {
    for (struct pk_watch *watch = monitor->watches; watch->state; watch++)
        if (watch->watcher->remove)
            watch->watcher->remove(watch, process);
    size_t kept = 0;
    for (size_t i = 0; i < monitor->processes.count; i++)
        if (monitor->processes.items[i] != process)
            monitor->processes.items[kept++] = monitor->processes.items[i];
    monitor->processes.count = kept;
    free_process(monitor, process);
}

/* With room for it in `processes`. */
static struct pk_process *open_process(struct pk_monitor *monitor, pid_t pid, struct pk_proc_stat *stat) {
    struct pk_error ignored;
    struct pk_process *process = calloc(1, sizeof *process);
    if (!process)
        return NULL;
    process->pid = process->living_tid = pid;
    pk_process_stacks_init(&process->stacks, &monitor->binaries, pid, &process->stream,
                           monitor->file->header->max_depth);
    process->proc_fd = pk_proc_open(pid);
    process->exit_fd = process->proc_fd < 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = process};
    if (process->exit_fd >= 0 && pk_proc_stat(process->proc_fd, stat) && (stat->state != 'Z' || stat->threads > 1) &&
        epoll_ctl(monitor->exits_fd, EPOLL_CTL_ADD, process->exit_fd, &event) == 0 &&
        pk_vec_reserve(&monitor->processes, monitor->processes.count + 1, &ignored)) {
        process->started = stat->started;
        if (stat->state == 'Z')
            pk_process_change_thread(process);
        return process;
    }
    free_process(monitor, process);
    return NULL;
}

static void add_process(struct pk_monitor *monitor, struct pk_process *process) {
    struct pk_process *former = pk_monitor_find(monitor, process->pid);
    if (former)
        remove_process(monitor, former);
    monitor->processes.items[monitor->processes.count++] = process;
    for (struct pk_watch *watch = monitor->watches; watch->state; watch++)
        if (watch->watcher->add)
            watch->watcher->add(watch, process);
}

static void on_image(const struct pk_roll_entry *entry, void *context) {
    struct pk_monitor *monitor = context;
    const struct pk_process *known = pk_monitor_find(monitor, entry->pid);
    monitor->newest_image_ns = pk_monitor_now_ns(monitor);
    struct pk_proc_stat stat;
    struct pk_process *process =
        known && known->image >= entry->image ? NULL : open_process(monitor, entry->pid, &stat);
    if (!process)
        return;
    process->image = entry->image;
    process->flags = entry->flags;
    /* Otherwise the pid has been given out again, or belongs to another namespace. */
    if (process->started == entry->started)
        add_process(monitor, process);
    else
        free_process(monitor, process);
}

void pk_monitor_call_roll(struct pk_monitor *monitor) {
    pk_roll_call(monitor->roll, on_image, monitor);
}

struct pk_process *pk_monitor_adopt(struct pk_monitor *monitor, pid_t pid, uint64_t flags) {
    struct pk_proc_stat stat;
    struct pk_process *process = open_process(monitor, pid, &stat);
    if (!process)
        return NULL;
    char buffer[PKP_MAX_TEXT];
    struct pk_text arguments = pk_proc_read(process->proc_fd, "cmdline", buffer, sizeof buffer);
    process->image = ++monitor->file->header->images;
    process->flags = flags;
    pk_stream_write_image(pk_monitor_stream(monitor, process), &(struct pk_image){pid, stat.parent, stat.started, flags,
                                                                                  stat.name, buffer, arguments.length});
    add_process(monitor, process);
    return process;
}

static void release(struct pk_monitor *monitor) {
    while (monitor->processes.count)
        remove_process(monitor, monitor->processes.items[monitor->processes.count - 1]);
    for (struct pk_watch *watch = monitor->watches; watch->state; watch++)
        if (watch->watcher->stop)
            watch->watcher->stop(watch);
    pk_vec_free(&monitor->processes);
    pk_binaries_fini(&monitor->binaries);
    pk_stream_fini(&monitor->stream);
    pk_os_close(monitor->exits_fd);
    pk_roll_free(monitor->roll);
    monitor->roll = NULL;
}

bool pk_monitor_start(struct pk_monitor *monitor, struct pk_pkp_file *file, pid_t pid, bool launched,
                      struct pk_error *err) {
    *monitor = (struct pk_monitor){.file = file, .pid = pid, .launched = launched, .next = monitors};
    file->header->modes |= PKP_MODE_MONITORED;
    monitor->roll = pk_roll_new(file);
    monitor->exits_fd = epoll_create1(EPOLL_CLOEXEC);
    bool ok = (monitor->roll && monitor->exits_fd >= 0) || pk_fail_errno(err, "cannot watch process %d", pid);
    for (size_t i = 0, count = 0; ok && pk_watchers[i]; i++) {
        monitor->watches[count] = (struct pk_watch){.watcher = pk_watchers[i], .monitor = monitor, .index = count};
        ok = pk_watchers[i]->start(&monitor->watches[count], err);
        count += monitor->watches[count].state != NULL;
    }
    if (ok)
        monitors = monitor;
    else
        release(monitor);
    return ok;
}

static bool remove_ended(struct pk_monitor *monitor) {
    bool any = false;
    for (struct epoll_event event; epoll_wait(monitor->exits_fd, &event, 1, 0) == 1; any = true)
        remove_process(monitor, event.data.ptr);
    return any;
}

void pk_monitor_stop(struct pk_monitor *monitor) {
    if (!pk_monitor_is_running(monitor))
        return;
    pk_roll_call(monitor->roll, on_image, monitor);
    remove_ended(monitor);
    for (struct pk_watch *watch = monitor->watches; watch->state; watch++)
        if (watch->watcher->finish)
            watch->watcher->finish(watch);
    release(monitor);
    struct pk_monitor **link = &monitors;
    while (*link != monitor)
        link = &(*link)->next;
    *link = monitor->next;
}

static uint64_t earlier(uint64_t a_ns, uint64_t b_ns) {
    return a_ns < b_ns ? a_ns : b_ns;
}

/* The beat, or the largest of its halves that fits. */
static uint64_t beat_within(uint64_t pause_ns) {
    uint64_t beat_ns = BEAT_NS;
    while (beat_ns > pause_ns && beat_ns > SHORTEST_BEAT_NS)
        beat_ns /= 2;
    return beat_ns;
}

uint64_t pk_monitor_on_beat(uint64_t pause_ns) {
    uint64_t beat_ns = beat_within(pause_ns);
    return (pause_ns + beat_ns / 2) / beat_ns * beat_ns;
}

static uint64_t due_after(uint64_t now_ns, uint64_t pause_ns) {
    if (pause_ns == PK_NEVER)
        return PK_NEVER;
    uint64_t beat_ns = beat_within(pause_ns);
    return !pause_ns || pause_ns % beat_ns ? now_ns + pause_ns : (now_ns + pause_ns + beat_ns / 2) / beat_ns * beat_ns;
}

/* The first images are looked for sooner, so that short commands are seen too, and later ones rarely once none come. */
static uint64_t roll_pause(const struct pk_monitor *monitor, uint64_t now_ns) {
    uint64_t rested_ns = earlier(BEAT_NS, (now_ns - earlier(now_ns, monitor->newest_image_ns)) / 8);
    uint64_t pause_ns =
        rested_ns > ROLL_PERIOD_NS ? rested_ns : earlier(ROLL_PERIOD_NS, ROLL_PERIOD_NS / 25 + now_ns / 2);
    return pause_ns < SHORTEST_BEAT_NS ? pause_ns : pk_monitor_on_beat(pause_ns);
}

/* Does what is due, and returns how long it is until more is. */
static uint64_t take_turn(struct pk_monitor *monitor) {
    uint64_t now_ns = pk_monitor_now_ns(monitor), duration_ns = monitor->file->header->duration_ns;
    if (duration_ns && now_ns > duration_ns) {
        pk_monitor_stop(monitor);
        return 0;
    }
    pk_roll_call(monitor->roll, on_image, monitor);
    uint64_t next_ns = due_after(now_ns, roll_pause(monitor, now_ns));
    for (struct pk_watch *watch = monitor->watches; watch->state; watch++) {
        if (watch->due_ns <= now_ns)
            watch->due_ns = due_after(now_ns, watch->watcher->look(watch));
        next_ns = earlier(next_ns, watch->due_ns);
    }
    next_ns = duration_ns ? earlier(next_ns, duration_ns + 1) : next_ns;
    return next_ns - earlier(next_ns, pk_monitor_now_ns(monitor));
}

/* True after a signal or the end of a process. */
static bool wait_for_news(uint64_t pause_ns, const sigset_t *mask) {
    struct pollfd polled[MAX_POLLED];
    size_t count = 0;
    for (struct pk_monitor *monitor = monitors; monitor; monitor = monitor->next) {
        polled[count++] = (struct pollfd){.fd = monitor->exits_fd, .events = POLLIN};
        for (struct pk_watch *watch = monitor->watches; watch->state; watch++)
            polled[count++] = (struct pollfd){.fd = watch->fd > 0 ? watch->fd : -1, .events = POLLIN};
    }
    struct timespec pause = pk_os_timespec(pause_ns);
    bool signalled = ppoll(polled, count, pause_ns == PK_NEVER ? NULL : &pause, mask) < 0, ended = false;
    const struct pollfd *result = polled;
    for (struct pk_monitor *monitor = monitors; monitor; monitor = monitor->next) {
        bool has_exits = result++->revents;
        for (struct pk_watch *watch = monitor->watches; watch->state; watch++)
            if (result++->revents || (signalled && watch->on_signal))
                watch->due_ns = 0;
        ended |= has_exits && remove_ended(monitor);
    }
    return signalled || ended;
}

static void only_wake(int signo) {
    (void)signo;
}

void pk_monitors_run(bool (*is_done)(void *context), void *context) {
    /* Signals come only during the wait, so that none can slip in between a question and the wait. */
    static const int awaited[] = {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    struct sigaction usual_action;
    sigset_t blocked, usual_mask, open_mask;
    sigemptyset(&blocked);
    for (size_t i = 0; i < PK_COUNT(awaited); i++)
        sigaddset(&blocked, awaited[i]);
    sigprocmask(SIG_BLOCK, &blocked, &usual_mask);
    open_mask = usual_mask;
    sigdelset(&open_mask, SIGCHLD);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = only_wake}, &usual_action);
    for (bool has_news = true; !has_news || !is_done(context);) {
        uint64_t pause_ns = PK_NEVER;
        has_news = false;
        for (struct pk_monitor *monitor = monitors; monitor; monitor = monitor->next) {
            pause_ns = earlier(pause_ns, take_turn(monitor));
            has_news |= !pk_monitor_is_running(monitor) || (!monitor->launched && !monitor->processes.count);
        }
        has_news |= wait_for_news(pause_ns, &open_mask);
    }
    sigaction(SIGCHLD, &usual_action, NULL);
    sigprocmask(SIG_SETMASK, &usual_mask, NULL);
}
