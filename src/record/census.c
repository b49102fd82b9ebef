/* What the kernel knows of a launched tree of processes: how much CPU time each has used, what each calls itself, and
 * which children never joined the recording. */
#include "record/monitor.h"
#include "record/proc.h"
#include "sampler/file/absence.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SHORTEST_PAUSE_NS = 100 * 1000 * 1000,
    LONGEST_PAUSE_NS = 400 * 1000 * 1000, /* once no new process has been seen for a while */
    PAUSE_PER_WORK = 500,
    MAX_PARENT_THREADS = 64,
    MAX_TITLE_BYTES = 256,
    MAX_STRANGERS = 4096,
};

struct account {
    uint64_t cpu_ns, title_hash;
};

/* A child that has no image, or none yet. */
struct stranger {
    pid_t pid;
    unsigned sightings;
    enum pkp_absence cause;
    char name[16];
};

struct census {
    PK_VEC(struct stranger) strangers;
    uint64_t news_ns; /* when a new process was seen last */
    bool was_paused;
    pid_t removed; /* the last one, whose clock runs on if that was by `exec` */
    uint64_t removed_started, removed_cpu_ns;
};

static bool start(struct pk_watch *watch, struct pk_error *err) {
    watch->state = calloc(1, sizeof(struct census));
    return watch->state || pk_fail_memory(err);
}

/* The recorder from outside sees every process, and checks its own figures. */
static bool has_samplers(const struct pk_monitor *monitor) {
    return !(monitor->file->header->modes & PKP_MODE_OUTSIDE);
}

static uint64_t cpu_ns_of(const struct pk_process *process) {
    clockid_t clock;
    return clock_getcpuclockid(process->pid, &clock) == 0 ? pk_os_clock_ns(clock) : 0;
}

static void read_cpu(struct pk_watch *watch, struct pk_process *process) {
    const struct census *census = watch->state;
    struct account *account = process->own[watch->index];
    if (!watch->monitor->file->header->cpu_period_ns || !has_samplers(watch->monitor))
        return;
    uint64_t cpu_ns = cpu_ns_of(process);
    if (cpu_ns <= account->cpu_ns)
        return;
    if (!census->was_paused && !pk_monitor_is_paused(watch->monitor))
        pk_stream_write(pk_monitor_stream(watch->monitor, process), PKP_KERNEL_CPU,
                        PK_NUMBERS(cpu_ns - account->cpu_ns, 0));
    account->cpu_ns = cpu_ns;
}

static void read_title(struct pk_watch *watch, struct pk_process *process) {
    struct account *account = process->own[watch->index];
    char title[MAX_TITLE_BYTES];
    struct pk_text text = pk_proc_read(process->proc_fd, "cmdline", title, sizeof title);
    uint64_t hash = pk_hash(text.at, text.length);
    if (hash != account->title_hash)
        pk_stream_write_title(pk_monitor_stream(watch->monitor, process), text.at, text.length);
    account->title_hash = hash;
}

static struct stranger *find_stranger(struct census *census, pid_t pid) {
    for (size_t i = 0; i < census->strangers.count; i++)
        if (census->strangers.items[i].pid == pid)
            return &census->strangers.items[i];
    return NULL;
}

static void add(struct pk_watch *watch, struct pk_process *process) {
    struct census *census = watch->state;
    struct account *account = process->own[watch->index] = calloc(1, sizeof *account);
    census->news_ns = pk_monitor_now_ns(watch->monitor);
    if (account && census->removed == process->pid && census->removed_started == process->started)
        account->cpu_ns = census->removed_cpu_ns;
    struct stranger *stranger = find_stranger(census, process->pid);
    if (stranger)
        *stranger = census->strangers.items[--census->strangers.count];
}

static void remove_process(struct pk_watch *watch, struct pk_process *process) {
    struct census *census = watch->state;
    struct account *account = process->own[watch->index];
    if (!account)
        return;
    read_cpu(watch, process);
    census->removed = process->pid;
    census->removed_started = process->started;
    census->removed_cpu_ns = account->cpu_ns;
    free(account);
}

/* 0 if it has the means to join, and so may be about to. */
static enum pkp_absence cause_of(pid_t pid, int proc_fd, const struct pk_pkp_file *file) {
    static char variables[128 * 1024];
    char program[32];
    snprintf(program, sizeof program, "/proc/%d/exe", pid);
    enum pkp_absence cause = pk_absence_of_program(program);
    struct stat owner;
    if (cause || fstat(proc_fd, &owner) != 0)
        return cause;
    struct pk_text text = pk_proc_read(proc_fd, "environ", variables, sizeof variables);
    if (faccessat(proc_fd, "exe", F_OK, 0) != 0)
        return PKP_ABSENT_PRIVILEGED;
    if (!memmem(text.at, text.length, PKP_JOIN_VARIABLE "=", sizeof PKP_JOIN_VARIABLE) ||
        !memmem(text.at, text.length, "LD_PRELOAD=", sizeof "LD_PRELOAD"))
        return PKP_ABSENT_ENVIRONMENT;
    if (!memmem(text.at, text.length, file->path, strlen(file->path)))
        return 0; /* it is meant for another recording */
    return owner.st_uid != geteuid() ? PKP_ABSENT_NO_FILE : PKP_ABSENT_RAW_FORK;
}

static void see_child(struct pk_watch *watch, pid_t pid) {
    struct census *census = watch->state;
    struct pk_error left_out;
    struct stranger *stranger = find_stranger(census, pid);
    if (!stranger) {
        census->news_ns = pk_monitor_now_ns(watch->monitor);
        if (census->strangers.count < MAX_STRANGERS &&
            pk_vec_reserve(&census->strangers, census->strangers.count + 1, &left_out))
            census->strangers.items[census->strangers.count++] = (struct stranger){.pid = pid};
        return;
    }
    /* By the second sighting it has got past `exec`. */
    struct pk_proc_stat stat;
    int proc_fd = stranger->sightings++ ? -1 : pk_proc_open(pid);
    if (proc_fd >= 0 && pk_proc_stat(proc_fd, &stat) && stat.state != 'Z') {
        enum pkp_absence cause = cause_of(pid, proc_fd, watch->monitor->file);
        memcpy(stranger->name, stat.name, sizeof stranger->name);
        stranger->cause = pk_proc_stat(proc_fd, &stat) && stat.state != 'Z' && stat.has_memory ? cause : 0;
    }
    pk_os_close(proc_fd);
}

static void see_children(struct pk_watch *watch, const struct pk_process *process) {
    int tasks_fd = openat(process->proc_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[MAX_PARENT_THREADS * 32];
    ssize_t got = getdents64(tasks_fd, entries, sizeof entries);
    for (ssize_t at = 0; at < got;) {
        const struct dirent64 *entry = (const void *)(entries + at);
        at += entry->d_reclen;
        if (entry->d_name[0] == '.')
            continue;
        char path[64], buffer[4096];
        snprintf(path, sizeof path, "%.20s/children", entry->d_name);
        struct pk_text rest = pk_proc_read(tasks_fd, path, buffer, sizeof buffer), word;
        for (uint64_t pid; pk_text_take_word(&rest, &word) && rest.length && pk_text_take_decimal(&word, &pid);)
            if (!pk_monitor_find(watch->monitor, (pid_t)pid))
                see_child(watch, (pid_t)pid);
    }
    pk_os_close(tasks_fd);
}

static uint64_t look(struct pk_watch *watch) {
    struct census *census = watch->state;
    struct pk_monitor *monitor = watch->monitor;
    uint64_t before_ns = pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < monitor->processes.count; i++) {
        struct pk_process *process = monitor->processes.items[i];
        if (!process->own[watch->index])
            continue;
        read_cpu(watch, process);
        read_title(watch, process);
        if (has_samplers(monitor))
            see_children(watch, process);
    }
    census->was_paused = pk_monitor_is_paused(monitor);
    uint64_t pause_ns = (pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * PAUSE_PER_WORK;
    uint64_t calm_ns = (pk_monitor_now_ns(monitor) - census->news_ns) / 2;
    calm_ns = calm_ns < SHORTEST_PAUSE_NS ? SHORTEST_PAUSE_NS : calm_ns < LONGEST_PAUSE_NS ? calm_ns : LONGEST_PAUSE_NS;
    return (pause_ns > calm_ns ? pause_ns : calm_ns) / SHORTEST_PAUSE_NS * SHORTEST_PAUSE_NS;
}

static uint64_t ns_of(struct timeval time) {
    return (uint64_t)time.tv_sec * PK_NS_PER_S + (uint64_t)time.tv_usec * 1000;
}

static void finish(struct pk_watch *watch) {
    const struct census *census = watch->state;
    struct pk_monitor *monitor = watch->monitor;
    struct pkp_header *header = monitor->file->header;
    for (size_t i = 0; i < census->strangers.count; i++) {
        const struct stranger *stranger = &census->strangers.items[i];
        if (stranger->cause && !pk_absence_is_known(header, stranger->name))
            pk_absence_add(header, stranger->cause, stranger->name);
    }
    /* The system call, unlike libc's, tells what a child and those that it waited for have used, and leaves it be. */
    siginfo_t info = {0};
    struct rusage usage = {0};
    bool ended = monitor->launched &&
                 syscall(SYS_waitid, P_PID, monitor->pid, &info, WEXITED | WNOHANG | WNOWAIT, &usage) == 0 &&
                 info.si_pid && info.si_code != CLD_TRAPPED;
    uint64_t tree_ns = ended ? ns_of(usage.ru_utime) + ns_of(usage.ru_stime) : 0;
    for (size_t i = 0; i < monitor->processes.count; i++) {
        struct pk_process *process = monitor->processes.items[i];
        struct pk_proc_stat stat;
        if (!process->own[watch->index] || (ended && process->pid == monitor->pid) ||
            !pk_proc_stat(process->proc_fd, &stat))
            continue;
        tree_ns += cpu_ns_of(process) + stat.children_cpu_ns;
        read_title(watch, process);
        if (ended && stat.has_memory)
            pk_stream_write(pk_monitor_stream(monitor, process), PKP_STILL_RUNNING, NULL, 0);
    }
    if (header->images && header->cpu_period_ns && has_samplers(monitor) && !(header->control & PKP_WAS_PAUSED))
        pk_stream_write(pk_monitor_stream(monitor, NULL), PKP_TREE_CPU, PK_NUMBERS(tree_ns));
}

static void stop(struct pk_watch *watch) {
    struct census *census = watch->state;
    pk_vec_free(&census->strangers);
    free(census);
}

const struct pk_watcher pk_watcher_census = {start, add, look, remove_process, finish, stop};
