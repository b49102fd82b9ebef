#include "sampler/ticks/lookout.h"

#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "sampler/file/wait.h"
#include "sampler/stacks/interpreted.h"
#include "sampler/ticks/ticks.h"
#include "sampler/ticks/watcher.h"

enum { LOOKS_UNTIL_IDLE = 4, IDLE_LOOKS_PER_S = 4000, TEXT_BYTES = 256 };

static struct {
    _Atomic pid_t pid; /* of the process in which it runs, or 0 */
    _Atomic bool was_wanted, has_begun;
    pthread_t thread;
    sem_t stop;
    struct pk_thread *_Atomic own, *_Atomic target;
    uint64_t looks, previous_ns, cpu_ns;
    size_t idle_count, idle_stride;
} lookout;

/* The thread may wake at any time, and free what is being read. */
static size_t copy_safely(void *to, const void *from, size_t bytes) {
    ssize_t got = process_vm_readv(getpid(), &(struct iovec){to, bytes}, 1, &(struct iovec){(void *)from, bytes}, 1, 0);
    return got > 0 ? (size_t)got : 0;
}

static const char *copy_text(char to[TEXT_BYTES], const char *from) {
    to[from ? copy_safely(to, from, TEXT_BYTES - 1) : 0] = '\0';
    return to;
}

static struct pk_stack shadow_stack(struct pk_thread *own, const struct pk_runtime *runtime, size_t depth) {
    static char texts[PKP_MAX_DEPTH][2][TEXT_BYTES];
    struct profkit_frame *frames = own->workspace->asked_frames;
    size_t max_depth = pk_session.file.header->max_depth, count = depth < max_depth ? depth : max_depth;
    if (copy_safely(frames, runtime->shadow + depth - count, count * sizeof *frames) != count * sizeof *frames)
        return (struct pk_stack){0};
    for (size_t i = 0; i < count; i++) {
        frames[i].function = copy_text(texts[i][0], frames[i].function);
        frames[i].file = copy_text(texts[i][1], frames[i].file);
    }
    return pk_stack_of_frames(own->space, &frames[count - 1], -1, depth, max_depth);
}

static uint32_t stack_id(struct pk_thread *own, struct pk_thread *thread, const struct pk_wait *wait) {
    size_t depth = pk_peek(&thread->runtime.depth);
    struct pk_stack stack = depth && depth <= thread->runtime.capacity
                                ? shadow_stack(own, &thread->runtime, depth)
                                : pk_interpreted_stack_of(own->space, &own->stream, thread->tid,
                                                          &(struct pk_site){wait->pc, wait->sp, 0, true},
                                                          pk_session.file.header->max_depth);
    return pk_stack_id(own->space, &own->stream, &stack);
}

static void read_thread(struct pk_thread *own, struct pk_thread *thread, struct pk_sighting *seen) {
    uint64_t cpu_ns = pk_os_clock_ns(pk_timer_clock(PKP_CLOCK_CPU, seen->tid));
    bool ran = cpu_ns != seen->cpu_ns;
    seen->cpu_ns = cpu_ns;
    seen->still_looks = ran || seen->kind == PKP_WAIT_RUNNING ? 0 : seen->still_looks + 1;
    if (seen->still_looks)
        return;
    char path[64], line[PK_WAIT_LINE_BYTES];
    struct pk_wait wait;
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", seen->tid);
    pk_os_read_file(path, line, sizeof line);
    seen->flags = PKP_WAIT_INSIDE;
    if (!pk_wait_parse(line, &wait)) {
        wait.kind = ran ? PKP_WAIT_RUNNING : PKP_WAIT_OTHER;
        seen->flags |= PKP_WAIT_CLOSED;
    }
    seen->kind = wait.kind;
    seen->stack = wait.pc && !pk_ticks_wait_for_safepoint(thread) ? stack_id(own, thread, &wait) : 0;
}

static void sample(struct pk_thread *own, struct pk_thread *thread, pid_t tid) {
    struct pk_sighting *seen = &thread->sighting;
    uint64_t now_ns = own->stream.now_ns;
    if (seen->tid != tid)
        *seen = (struct pk_sighting){.tid = tid, .time_ns = lookout.previous_ns};
    bool idle = seen->still_looks >= LOOKS_UNTIL_IDLE;
    lookout.idle_count += idle;
    if (pk_peek(&pk_session.file.header->control) & PKP_PAUSED)
        seen->time_ns = now_ns;
    if (seen->time_ns >= now_ns || (idle && (lookout.looks + (uint64_t)tid) % lookout.idle_stride))
        return;
    read_thread(own, thread, seen);
    if (seen->kind != PKP_WAIT_RUNNING && pk_ticks_wait_for_safepoint(thread)) {
        pk_ticks_defer_wait(thread, seen->kind, now_ns - seen->time_ns);
    } else {
        pk_thread_speak_for(&own->stream, thread, tid);
        pk_stream_write(
            &own->stream, PKP_WAIT,
            PK_NUMBERS(seen->stack, pk_thread_state(thread), seen->kind, now_ns - seen->time_ns, seen->flags));
    }
    seen->time_ns = now_ns;
}

static void visit(struct pk_thread *thread, void *own) {
    lookout.target = thread;
    pid_t tid = thread->tid;
    if (tid && thread != own)
        sample(own, thread, tid);
    lookout.target = NULL;
}

/* It says so even if it sees nothing, so that what `record` sees from now on does not count as well. */
static void write_own_time(struct pk_thread *own) {
    const struct pkp_header *header = pk_session.file.header;
    uint64_t cpu_ns = pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    pk_thread_speak_for(&own->stream, own, own->tid);
    if (!lookout.looks)
        pk_stream_write(&own->stream, PKP_WAIT, PK_NUMBERS(0, 0, 0, 0, PKP_WAIT_INSIDE));
    if (!header->cpu_period_ns || cpu_ns - lookout.cpu_ns < header->cpu_period_ns)
        return;
    if (!(header->control & PKP_PAUSED))
        pk_stream_write(&own->stream, PKP_TICK,
                        PK_NUMBERS(0, 0, PKP_CLOCK_CPU, cpu_ns - lookout.cpu_ns, 1, PKP_TICK_OWN));
    lookout.cpu_ns = cpu_ns;
}

static void look(uint64_t period_ns) {
    struct pk_thread *own = pk_thread_enter();
    if (own && pk_thread_stamp(own)) {
        lookout.previous_ns = lookout.looks ? lookout.previous_ns : own->stream.now_ns;
        lookout.idle_count = 0;
        write_own_time(own);
        pk_threads_each(visit, own);
        lookout.idle_stride = 1 + lookout.idle_count * PK_NS_PER_S / IDLE_LOOKS_PER_S / period_ns;
        lookout.previous_ns = own->stream.now_ns;
        lookout.looks++;
    }
    pk_thread_leave(own);
}

static void *run(void *unused) {
    prctl(PR_SET_NAME, "profkit");
    pk_ticks_finish_thread();
    lookout.own = pk_self.record;
    lookout.has_begun = true;
    /* With descriptors of its own, it never takes a number that the host expects to get. */
    unsigned kept = (unsigned)pk_session.file.kept.fd;
    if (kept && close_range(kept + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0)
        close_range(0, kept - 1, 0);
    uint64_t period_ns = pk_session.file.header->wall_period_ns;
    for (struct timespec until = {0}; sem_clockwait(&lookout.stop, CLOCK_MONOTONIC, &until) != 0;) {
        until = pk_os_timespec(pk_os_clock_ns(CLOCK_MONOTONIC) + period_ns / 2 + pk_thread_random() % period_ns);
        look(period_ns);
    }
    return unused;
}

void pk_lookout_start(void) {
    pid_t former = lookout.pid;
    if (!pk_session.on || !pk_session.preloaded || !pk_ticks_installed() || !pk_session.file.header->wall_period_ns ||
        former == pk_session.pid || !atomic_compare_exchange_strong(&lookout.pid, &former, pk_session.pid))
        return;
    int saved_errno = errno;
    lookout.was_wanted = true;
    lookout.has_begun = false;
    lookout.own = lookout.target = NULL;
    lookout.looks = lookout.cpu_ns = 0;
    lookout.idle_stride = 1;
    sem_init(&lookout.stop, 0, 0);
    pk_self.nested++;
    if (pk_start_own_thread(&lookout.thread, run) != 0) {
        pk_session.file.header->lost_events++;
        lookout.pid = 0;
    }
    pk_self.nested--;
    errno = saved_errno;
}

void pk_lookout_resume(void) {
    if (pk_peek(&lookout.was_wanted))
        pk_lookout_start();
}

static void count_others(struct pk_thread *thread, void *count) {
    *(size_t *)count += thread->tid && thread != lookout.own;
}

/* After pthread_exit in `main`, the last thread to end runs the exit handlers, and that must be one of the host's. */
void pk_lookout_leave(const struct pk_thread *thread) {
    static pk_lock stopping;
    if (!lookout.pid || lookout.pid != pk_session.pid || pthread_equal(lookout.thread, pthread_self()))
        return;
    for (unsigned attempt = 0; lookout.target == thread || (lookout.pid && !lookout.has_begun); attempt++)
        pk_os_back_off(attempt);
    size_t others = 0;
    pk_threads_each(count_others, &others);
    if (others || atomic_exchange(&stopping, true))
        return;
    if (lookout.pid) {
        sem_post(&lookout.stop);
        pthread_join(lookout.thread, NULL);
        lookout.pid = 0;
    }
    stopping = false;
}
