/* --wall. It looks at each thread through /proc, which never wakes one. A blocked thread's stack is read from its
 * memory, once for as long as it has not run. A running thread's stack comes from its CPU ticks, on import. */
#include "record/monitor.h"
#include "record/proc.h"
#include "sampler/file/wait.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOOKS_UNTIL_IDLE = 4,
    /* Threads that have stopped running take turns beyond this. A look at one costs 2 to 5 µs. */
    IDLE_LOOKS_PER_S = 2000,
};

struct thread {
    pid_t tid;
    int activity_fd, call_fd; /* its schedstat and syscall files, or -1 */
    uint64_t activity;        /* a hash of the former, when `stack` was read */
    uint64_t seen_ns;
    uint32_t stack, walks, still_looks;
    enum pkp_wait kind;
    bool closed, gone;
};

struct threads {
    int folder_fd;
    bool stale;                /* a thread has ended since they were listed */
    PK_VEC(struct thread) all; /* by tid */
};

struct wall {
    uint64_t previous_ns, random;
    uint64_t looks;
    size_t idle_count, idle_stride; /* in this look so far; and which share of them it visits */
};

static bool start(struct pk_watch *watch, struct pk_error *err) {
    if (!watch->monitor->file->header->wall_period_ns)
        return true;
    struct wall *wall = watch->state = calloc(1, sizeof *wall);
    if (wall)
        *wall = (struct wall){.random = watch->monitor->file->header->start_ns, .idle_stride = 1};
    return wall || pk_fail_memory(err);
}

static void add(struct pk_watch *watch, struct pk_process *process) {
    struct threads *threads = process->own[watch->index] = calloc(1, sizeof *threads);
    if (threads)
        threads->folder_fd = openat(process->proc_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void close_thread(const struct thread *thread) {
    pk_os_close(thread->activity_fd);
    pk_os_close(thread->call_fd);
}

static void remove_process(struct pk_watch *watch, struct pk_process *process) {
    struct threads *threads = process->own[watch->index];
    if (!threads)
        return;
    for (size_t i = 0; i < threads->all.count; i++)
        close_thread(&threads->all.items[i]);
    pk_os_close(threads->folder_fd);
    pk_vec_free(&threads->all);
    free(threads);
}

static int open_file(const struct threads *threads, pid_t tid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "%d/%s", tid, name);
    return openat(threads->folder_fd, path, O_RDONLY | O_CLOEXEC);
}

/* Keeps the file open in `*kept`, unless that is NULL or descriptors are short. */
static struct pk_text read_file(const struct threads *threads, pid_t tid, const char *name, int *kept, char *buffer,
                                size_t capacity) {
    char path[64] = "";
    if (!kept || *kept < 0)
        snprintf(path, sizeof path, "%d/%s", tid, name);
    return pk_proc_read_often(threads->folder_fd, path, kept, buffer, capacity);
}

static int by_tid(const void *a, const void *b) {
    return ((const struct thread *)a)->tid - ((const struct thread *)b)->tid;
}

/* The folder has a link for each thread, which is a far cheaper count than a listing. */
static void list_threads(struct threads *threads, uint64_t previous_ns) {
    struct stat status;
    if (fstat(threads->folder_fd, &status) != 0 || (!threads->stale && status.st_nlink - 2 == threads->all.count))
        return;
    size_t known = 0;
    for (size_t i = 0; i < threads->all.count; i++) {
        if (threads->all.items[i].gone)
            close_thread(&threads->all.items[i]);
        else
            threads->all.items[known++] = threads->all.items[i];
    }
    threads->all.count = known;
    threads->stale = false;
    _Alignas(struct dirent64) char entries[16384];
    struct pk_error left_out;
    lseek(threads->folder_fd, 0, SEEK_SET);
    for (ssize_t got; (got = getdents64(threads->folder_fd, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < got;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            const char *name = entry->d_name;
            struct thread thread = {(pid_t)pk_os_parse(&name, 10), -1, -1, .seen_ns = previous_ns};
            at += entry->d_reclen;
            if (thread.tid && !(known && bsearch(&thread, threads->all.items, known, sizeof thread, by_tid)) &&
                !pk_vec_push(&threads->all, thread, &left_out))
                break;
        }
    }
    if (threads->all.count > known)
        qsort(threads->all.items, threads->all.count, sizeof *threads->all.items, by_tid);
}

/* Changes whenever the thread has run. 0 if that is unknown. */
static uint64_t activity_of(const struct threads *threads, struct thread *thread) {
    char buffer[96];
    struct pk_text text = read_file(threads, thread->tid, "schedstat", &thread->activity_fd, buffer, sizeof buffer);
    return text.length && buffer[0] != '0' ? pk_hash(text.at, text.length) : 0;
}

/* Where `syscall` is closed to us, `stat` still tells running from blocked. */
static void read_state(const struct threads *threads, struct thread *thread) {
    struct pk_proc_stat stat;
    int folder_fd = open_file(threads, thread->tid, "");
    thread->gone = !pk_proc_stat(folder_fd, &stat) || stat.state == 'Z' || stat.state == 'X';
    pk_os_close(folder_fd);
    thread->kind = thread->gone || stat.state == 'R' ? PKP_WAIT_RUNNING
                   : stat.state == 'D'               ? PKP_WAIT_IO
                                                     : PKP_WAIT_OTHER;
    thread->stack = 0;
    thread->closed = true;
}

static void write_name(const struct threads *threads, const struct thread *thread, struct pk_stream *stream) {
    char name[64];
    size_t length = read_file(threads, thread->tid, "comm", NULL, name, sizeof name).length;
    if (!length)
        return;
    name[length - 1] = '\0';
    pk_stream_write_named(stream, PKP_THREAD_NAME, PK_NUMBERS((uint64_t)thread->tid), name);
}

static bool is_samplers(const struct pk_walked_frame *frame) {
    return frame->placed && strstr(frame->placed->binary->path, "/libprofkit-preload.so");
}

static uint32_t read_stack(struct pk_process *process, const struct threads *threads, struct thread *thread,
                           const struct pk_wait *wait) {
    static struct pk_walked_frame frames[PKP_MAX_DEPTH];
    static uint64_t cfas[PKP_MAX_DEPTH];
    const struct pk_walk *found =
        pk_process_stacks_walk(&process->stacks, thread->tid, (struct pk_registers){.pc = wait->pc, .sp = wait->sp});
    struct pk_walk walk = *found;
    walk.frames = frames;
    walk.cfas = cfas;
    walk.count = 0;
    /* A thread that woke meanwhile may have written over its callers. */
    bool torn = found->end != PK_WALK_WHOLE && activity_of(threads, thread) != thread->activity;
    for (size_t i = 0; i < found->count && !(torn && walk.count); i++) {
        frames[walk.count] = found->frames[i];
        cfas[walk.count] = found->cfas[i];
        walk.count += !is_samplers(&found->frames[i]);
    }
    walk.capacity -= torn ? 0 : found->count - walk.count;
    return pk_process_stacks_id(&process->stacks, thread->tid, &walk);
}

static void read_thread(struct pk_process *process, const struct threads *threads, struct thread *thread) {
    uint64_t activity = activity_of(threads, thread);
    bool still = activity && activity == thread->activity && thread->kind != PKP_WAIT_RUNNING;
    thread->still_looks = still ? thread->still_looks + 1 : 0;
    if (thread->still_looks >= LOOKS_UNTIL_IDLE)
        return;
    thread->activity = activity;
    char line[PK_WAIT_LINE_BYTES];
    struct pk_wait wait;
    read_file(threads, thread->tid, "syscall", &thread->call_fd, line, sizeof line);
    if (!pk_wait_parse(line, &wait) || (wait.kind != PKP_WAIT_RUNNING && !wait.pc)) {
        read_state(threads, thread);
        return;
    }
    thread->closed = false;
    bool is_32_bit = wait.pc && (wait.pc | wait.sp) <= UINT32_MAX; /* whose calls have other numbers */
    thread->kind = is_32_bit ? PKP_WAIT_OTHER : wait.kind;
    if (wait.kind == PKP_WAIT_RUNNING)
        thread->stack = 0;
    else if (!still)
        thread->stack = read_stack(process, threads, thread, &wait);
    /* Threads name themselves early. */
    if (!still && (thread->walks++, (thread->walks & (thread->walks - 1)) == 0))
        write_name(threads, thread, &process->stream);
}

/* What is seen now stands for the time since the thread was seen last. */
static void write_wait(struct pk_stream *stream, struct thread *thread) {
    if (stream->now_ns <= thread->seen_ns)
        return;
    pk_stream_write(stream, PKP_THREAD, PK_NUMBERS((uint64_t)thread->tid));
    pk_stream_write(stream, PKP_WAIT,
                    PK_NUMBERS(thread->stack, 0, thread->kind, stream->now_ns - thread->seen_ns,
                               thread->closed ? PKP_WAIT_CLOSED : 0));
    thread->seen_ns = stream->now_ns;
}

static void look_at_process(struct pk_watch *watch, struct pk_process *process, bool paused) {
    struct wall *wall = watch->state;
    struct threads *threads = process->own[watch->index];
    struct pk_stream *stream = pk_monitor_stream(watch->monitor, process);
    list_threads(threads, wall->previous_ns);
    for (size_t i = 0; i < threads->all.count; i++) {
        struct thread *thread = &threads->all.items[i];
        bool idle = thread->still_looks >= LOOKS_UNTIL_IDLE;
        wall->idle_count += idle;
        if (paused)
            thread->seen_ns = stream->now_ns;
        if (paused || (idle && (wall->looks + i) % wall->idle_stride))
            continue;
        uint64_t seen_ns = thread->seen_ns;
        read_thread(process, threads, thread);
        threads->stale |= thread->gone;
        if (!thread->gone) {
            write_wait(stream, thread);
        } else if (idle && seen_ns < wall->previous_ns) { /* it ended at some point since its turn */
            thread->seen_ns += (stream->now_ns - seen_ns) / 2;
            write_wait(stream, thread);
        }
    }
}

static uint64_t look(struct pk_watch *watch) {
    struct wall *wall = watch->state;
    struct pk_monitor *monitor = watch->monitor;
    uint64_t period_ns = monitor->file->header->wall_period_ns, now_ns = pk_monitor_now_ns(monitor);
    wall->idle_count = 0;
    for (size_t i = 0; i < monitor->processes.count; i++)
        if (monitor->processes.items[i]->own[watch->index])
            look_at_process(watch, monitor->processes.items[i], pk_monitor_is_paused(monitor));
    wall->idle_stride = 1 + wall->idle_count * PK_NS_PER_S / IDLE_LOOKS_PER_S / period_ns;
    wall->previous_ns = now_ns;
    wall->looks++;
    /* A steady beat could fall in step with the program's. */
    wall->random = pk_hash(&wall->random, sizeof wall->random) + 1;
    return period_ns / 2 + wall->random % period_ns;
}

static void finish(struct pk_watch *watch) {
    ((struct wall *)watch->state)->idle_stride = 1;
    look(watch);
}

static void stop(struct pk_watch *watch) {
    free(watch->state);
}

const struct pk_watcher pk_watcher_wall = {start, add, look, remove_process, finish, stop};
