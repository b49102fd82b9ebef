#include "sampler/ticks/watcher.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/ticks/ticks.h"

enum {
    MAX_WATCHED = 65536,
    PAUSE_NS = 10 * 1000 * 1000,
    PAUSE_PER_WORK = 200, /* with many threads it looks less often, to stay near 0.5% of a core */
};

struct watched {
    pid_t tid;
    int timer;
    bool seen;
};

static struct {
    pid_t pid; /* of the process whose watcher runs, or 0 */
    pthread_t thread;
    sem_t stop;
    struct pk_kept_file tasks;
    enum pkp_clock clock;
    uint64_t period_ns;
    struct watched *watched; /* in the kernel's order, which is that of creation */
    size_t count;
} watcher;

/* A thread born after the start owes its CPU time so far, which its first tick brings as overruns. */
static void watch(pid_t tid, size_t *hint, bool first_look) {
    for (size_t i = *hint; i < watcher.count + *hint; i++) {
        if (watcher.watched[i % watcher.count].tid == tid) {
            watcher.watched[i % watcher.count].seen = true;
            *hint = i % watcher.count + 1;
            return;
        }
    }
    if (watcher.count == MAX_WATCHED)
        return;
    bool from_birth = !first_look && watcher.clock == PKP_CLOCK_CPU;
    uint64_t from_ns = from_birth ? 0 : pk_os_clock_ns(pk_timer_clock(watcher.clock, tid)), due_ns;
    int timer = pk_timer_start(watcher.clock, tid, watcher.period_ns, from_ns, &due_ns);
    if (timer)
        watcher.watched[watcher.count++] = (struct watched){tid, timer, true};
}

/* A listing can skip a thread while others end, so the kernel is asked again before a timer goes. */
static void forget_ended(void) {
    size_t kept = 0;
    for (size_t i = 0; i < watcher.count; i++) {
        struct watched entry = watcher.watched[i];
        if (entry.seen || tgkill(getpid(), entry.tid, 0) == 0)
            watcher.watched[kept++] = (struct watched){entry.tid, entry.timer, false};
        else
            pk_timer_stop(entry.timer);
    }
    watcher.count = kept;
}

static void look(bool first_look) {
    _Alignas(struct dirent64) char entries[2048];
    int fd = pk_os_kept_fd(&watcher.tasks);
    pid_t own = first_look ? 0 : gettid();
    size_t hint = 0;
    lseek(fd, 0, SEEK_SET);
    for (ssize_t got; (got = getdents64(fd, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < got;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            const char *name = entry->d_name;
            pid_t tid = (pid_t)pk_os_parse(&name, 10);
            if (tid && tid != own)
                watch(tid, &hint, first_look);
            at += entry->d_reclen;
        }
    }
    forget_ended();
}

/* After pthread_exit in `main`, the process ends with its last thread, which must not be this one for ever. */
static bool is_alone(void) {
    char path[1];
    return watcher.count <= 1 && readlink("/proc/self/exe", path, sizeof path) < 0 && errno == ENOENT;
}

static void *run(void *unused) {
    pthread_setname_np(pthread_self(), "profkit");
    for (uint64_t work_ns = 0; !is_alone();) {
        uint64_t pause_ns = work_ns * PAUSE_PER_WORK > PAUSE_NS ? work_ns * PAUSE_PER_WORK : PAUSE_NS;
        struct timespec until = pk_os_timespec(pk_os_clock_ns(CLOCK_MONOTONIC) + pause_ns);
        if (sem_clockwait(&watcher.stop, CLOCK_MONOTONIC, &until) == 0)
            break;
        uint64_t before_ns = pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        look(false);
        work_ns = pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    }
    return unused;
}

static void release(void) {
    for (size_t i = 0; i < watcher.count; i++)
        pk_timer_stop(watcher.watched[i].timer);
    pk_os_unmap(watcher.watched, MAX_WATCHED * sizeof *watcher.watched);
    pk_os_kept_close(&watcher.tasks);
    sem_destroy(&watcher.stop);
    watcher.pid = 0;
}

int pk_start_own_thread(pthread_t *thread, void *(*routine)(void *unused)) {
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int error = pthread_create(thread, NULL, routine, NULL);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return error;
}

int pk_watcher_start(enum pkp_clock clock, uint64_t period_ns) {
    int error = pk_ticks_install(sigaction);
    int fd = error ? -1 : pk_os_open("/proc/self/task", O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return error ? error : errno;
    pk_os_keep(&watcher.tasks, fd, "/proc/self/task", O_RDONLY | O_DIRECTORY);
    sem_init(&watcher.stop, 0, 0);
    watcher.pid = getpid();
    watcher.clock = clock;
    watcher.period_ns = period_ns;
    watcher.count = 0;
    watcher.watched = pk_os_map(MAX_WATCHED * sizeof *watcher.watched);
    if (watcher.watched)
        look(true);
    error = !watcher.watched ? ENOMEM : !watcher.count ? EAGAIN : pk_start_own_thread(&watcher.thread, run);
    if (error)
        release();
    return error;
}

void pk_watcher_stop(void) {
    if (watcher.pid != getpid())
        return;
    sem_post(&watcher.stop);
    if (!pthread_equal(watcher.thread, pthread_self())) /* as the last thread, it runs the exit handlers */
        pthread_join(watcher.thread, NULL);
    release();
}
