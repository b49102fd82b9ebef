#include "sampler/session.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/api/consumers.h"
#include "sampler/heap/pools.h"
#include "sampler/memory.h"
#include "sampler/stacks/unwinder.h"
#include "sampler/thread.h"
#include "sampler/ticks/lookout.h"
#include "sampler/ticks/ticks.h"

enum { RSS_PERIOD_NS = 10 * 1000 * 1000, STAT_START_TIME_FIELD = 22 };

struct pk_session pk_session;
struct profkit_fast_ pk_sole_thread;
uint64_t profkit_epoch_ = 1;

static struct pk_kept_file statm;
static PK_THREAD_LOCAL volatile bool owes_image;
static _Atomic uint64_t next_rss_ns;
static uint32_t inherited_flags;

void pk_session_new_epoch(void) {
    __atomic_add_fetch(&profkit_epoch_, 1, __ATOMIC_SEQ_CST);
}

uint64_t pk_session_resident_bytes(void) {
    char text[128] = {0};
    if (!statm.path || syscall(SYS_pread64, pk_os_kept_fd(&statm), text, sizeof text - 1, 0) <= 0)
        return 0;
    if (text[0] == '0') /* the first thread has ended, and has no memory to show */
        pk_os_read_file("/proc/thread-self/statm", text, sizeof text - 1);
    const char *resident = text + strcspn(text, " ") + 1;
    return pk_os_parse(&resident, 10) * (uint64_t)getpagesize();
}

static PK_OUT_OF_LINE void write_rss(struct pk_stream *stream) {
    uint64_t bytes = pk_session.file.header->first_pid ? 0 : pk_session_resident_bytes();
    if (bytes)
        pk_stream_write(stream, PKP_RSS, PK_NUMBERS(bytes));
}

void pk_session_sample_rss(struct pk_thread *thread) {
    if (PK_LIKELY(thread->stream.now_ns < pk_peek(&next_rss_ns)))
        return;
    pk_poke(&next_rss_ns, thread->stream.now_ns + RSS_PERIOD_NS);
    write_rss(&thread->stream);
}

/* With the pid, this tells an `exec` from a new process that was given the same pid. */
static uint64_t process_start_time(void) {
    char text[1024];
    pk_os_read_file("/proc/self/stat", text, sizeof text);
    const char *at = strrchr(text, ')');
    for (int field = 2; at && field < STAT_START_TIME_FIELD; field++) {
        at = strchr(at, ' ');
        at = at ? at + 1 : NULL;
    }
    return at ? pk_os_parse(&at, 10) : 0;
}

void pk_session_begin_stream(struct pk_thread *thread) {
    bool is_first = owes_image;
    owes_image = false;
    if (!is_first || !pk_thread_set_time(thread))
        return;
    /* This can run inside the first malloc of a thread with a small stack. */
    char *command = (char *)thread->space->captured;
    size_t length = pk_os_read_file("/proc/self/cmdline", command, PKP_MAX_TEXT);
    char name[PK_NAME_BYTES] = {0};
    prctl(PR_GET_NAME, name);
    pk_stream_write_image(&thread->stream, &(struct pk_image){pk_session.pid, getppid(), process_start_time(),
                                                              inherited_flags, name, command, length});
}

void pk_session_open(uint32_t image_flags) {
    struct pkp_header *header = pk_session.file.header;
    pk_session.serial++;
    pk_session.image = pk_session.joined_image ? pk_session.joined_image : ++header->images;
    pk_session.pid = getpid();
    *pk_session.unforked = true;
    inherited_flags = image_flags;
    next_rss_ns = 0;
    int fd = pk_os_open("/proc/self/statm", O_RDONLY);
    statm.path = NULL;
    if (fd >= 0)
        pk_os_keep(&statm, fd, "/proc/self/statm", O_RDONLY);
    if (header->heap_interval == 1)
        pk_live_suspect_all(true);
    pk_session.heap_interval = header->heap_interval;
    owes_image = !pk_session.joined_image;
    pk_session.on = true;
    pk_session_new_epoch();

    struct pk_thread *thread = pk_thread_enter();
    if (thread && pk_thread_stamp(thread))
        pk_session_sample_rss(thread);
    pk_thread_leave(thread);
}

/* Another thread may have named itself since its last event. */
static void write_name_of(struct pk_thread *other, void *stream) {
    char path[64], name[PK_NAME_BYTES + 1];
    pid_t tid = pk_peek(&other->tid);
    if (!tid)
        return;
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", tid);
    size_t length = pk_os_read_file(path, name, sizeof name);
    if (!length)
        return;
    name[length - 1] = '\0';
    pk_stream_write_named(stream, PKP_THREAD_NAME, PK_NUMBERS((uint64_t)tid), name);
}

/* `record` reads these too, but may never get to see a short process. */
static void write_last_words(struct pk_thread *thread) {
    enum { MAX_TITLE_BYTES = 256 };
    const struct pkp_header *header = pk_session.file.header;
    char *arguments = (char *)thread->space->captured;
    pk_stream_write_title(&thread->stream, arguments,
                          pk_os_read_file("/proc/self/cmdline", arguments, MAX_TITLE_BYTES));
    if (header->cpu_period_ns && !(header->control & PKP_WAS_PAUSED) && !pk_self.must_hurry)
        pk_stream_write(
            &thread->stream, PKP_KERNEL_CPU,
            PK_NUMBERS(pk_os_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - pk_session.earlier_cpu_ns, PKP_KERNEL_CPU_TOTAL));
}

static void write_end(enum pkp_end_reason reason) {
    struct pk_thread *thread = pk_thread_enter();
    if (thread && pk_thread_stamp(thread)) {
        pk_threads_each(write_name_of, &thread->stream);
        write_rss(&thread->stream);
        if (pk_session.preloaded && !(pk_session.file.header->modes & PKP_MODE_OUTSIDE))
            write_last_words(thread);
        pk_stream_write(&thread->stream, PKP_END, PK_NUMBERS(reason));
    }
    pk_thread_leave(thread);
}

static void close_stream(struct pk_thread *thread, void *unused) {
    (void)unused;
    pk_thread_seize(thread);
    if (thread->stream.file)
        pk_ticks_write_leftovers(thread);
    pk_thread_close_stream(thread);
    pk_thread_unhold(thread);
}

static void turn_off(void) {
    pk_session.on = false;
    pk_session.heap_interval = 0;
    pk_session.tick_interval = 0;
    pk_session_new_epoch();
}

int pk_session_close(void) {
    struct pkp_header *header = pk_session.file.header;
    write_end(PKP_END_STOP);
    turn_off();
    pk_threads_each(close_stream, NULL);
    if (header->heap_interval == 1)
        pk_live_suspect_all(false);
    header->finish_ns = pk_os_clock_ns(CLOCK_MONOTONIC) - header->start_ns;
    int failure = (int)header->failure;
    pk_pkp_file_close(&pk_session.file);
    pk_os_kept_close(&statm);
    return failure;
}

/* Recording goes on afterwards, since the destructors of other libraries still free memory. */
__attribute__((destructor)) static void on_exit_of_process(void) {
    if (!pk_session.on)
        return;
    int saved_errno = errno;
    pk_ticks_finish_thread();
    write_end(PKP_END_EXIT);
    errno = saved_errno;
}

/* Threads that no longer exist may have left any structure half changed, so the child takes over none of them. */
static void in_forked_child(void) {
    int saved_errno = errno;
    bool was_on = atomic_exchange(&pk_session.on, false);
    pk_memory_reset();
    pk_pools_reset();
    pk_threads_reset();
    pk_consumers_reset(pk_session.preloaded);
    if (was_on)
        pk_os_kept_close(&statm);
    if (was_on && pk_session.preloaded) {
        pk_session.forked = true;
        pk_session.earlier_cpu_ns = 0;
        profkit_thread_.bytes_left = pk_sole_thread.bytes_left = 0;
        pk_session_open(inherited_flags | PKP_IMAGE_FORKED);
        pk_ticks_start_thread();
        pk_lookout_resume();
    } else {
        turn_off();
        if (was_on)
            pk_pkp_file_close(&pk_session.file);
        pk_session.file.path[0] = '\0';
    }
    errno = saved_errno;
}

static int init_error;

static void init(void) {
    pk_session.unforked = pk_os_map(sizeof *pk_session.unforked);
    if (!pk_session.unforked) {
        init_error = ENOMEM;
        return;
    }
    madvise(pk_session.unforked, sizeof *pk_session.unforked, MADV_WIPEONFORK);
    pk_unwind_init();
    init_error = pk_threads_init();
    if (!init_error)
        init_error = pthread_atfork(NULL, NULL, in_forked_child);
}

int pk_session_init(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init);
    return init_error;
}
