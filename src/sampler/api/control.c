#include "sampler/api/control.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/api/consumers.h"
#include "sampler/heap/pools.h"
#include "sampler/ticks/watcher.h"

enum { TALLY_BYTES = 16 << 20 };

/* Whoever moves the state to PENDING owns `tally` and the session's file until it moves it on. */
enum state { OFF, PENDING, ON };

static _Atomic int state;
static struct pk_tally *tally;

static bool claim(enum state from) {
    int expected = (int)from;
    return atomic_compare_exchange_strong(&state, &expected, PENDING);
}

static void in_forked_child(void) {
    if (pk_session.preloaded && state == ON)
        return;
    state = OFF;
    tally = NULL;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, in_forked_child);
}

/* Copies a struct that starts with its size. One from an older header keeps the defaults of what it lacks; one from a
 * newer header is accepted if it uses nothing unknown. */
static bool copy_sized(void *to, size_t known, const void *from) {
    size_t given;
    memcpy(&given, from, sizeof given);
    if (given < 2 * sizeof given || given > 4096)
        return false;
    for (size_t i = known; i < given; i++)
        if (((const char *)from)[i])
            return false;
    memcpy(to, from, given < known ? given : known);
    return true;
}

static bool read_options(const struct profkit_options *given, struct profkit_options *options,
                         struct profkit_tracker *tracker) {
    if (given && !copy_sized(options, sizeof *options, given))
        return false;
    if (options->tracker && !copy_sized(tracker, sizeof *tracker, options->tracker))
        return false;
    if (!(options->word_rate >= 0 && options->word_rate <= 1))
        return false;
    if (options->word_rate > 0) {
        double bytes = options->word_rate == 1 ? 1 : (double)sizeof(void *) / options->word_rate + 0.5;
        options->heap_interval = bytes <= (double)PKP_MAX_HEAP_INTERVAL ? (uint64_t)bytes : UINT64_MAX;
    }
    return options->cpu_hz <= PKP_MAX_HZ && options->max_depth <= PKP_MAX_DEPTH &&
           options->heap_interval <= PKP_MAX_HEAP_INTERVAL;
}

static int open_session(const struct profkit_options *options) {
    struct pkp_header settings = {.cpu_period_ns = options->cpu_hz ? PK_NS_PER_S / options->cpu_hz : 0,
                                  .heap_interval = options->heap_interval,
                                  .max_depth = options->max_depth ? options->max_depth : PKP_DEFAULT_DEPTH};
    int error = pk_pkp_file_create(&pk_session.file, options->path, &settings);
    if (error)
        return error;
    pk_session_open(0);
    error = options->cpu_hz ? pk_watcher_start(PKP_CLOCK_CPU, settings.cpu_period_ns) : 0;
    if (error) {
        pk_session_close();
        unlink(pk_session.file.path);
    }
    return error;
}

static void close_consumers(void) {
    pk_consumers_close();
    pk_session.safepoints = false;
    pk_session.tick_interval = 0;
    pk_session_new_epoch();
    if (!pk_session.preloaded)
        pk_pools_clear();
}

static void drop_tally(void) {
    pk_tally_unref(tally);
    tally = NULL;
}

static int start(const struct profkit_options *options, struct pk_consumers *consumers) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int error = pk_session_init();
    if (error)
        return error;
    pthread_once(&once, watch_forks);
    drop_tally();
    tally = pk_tally_new(TALLY_BYTES);
    if (!tally)
        return ENOMEM;
    consumers->tally = tally;
    consumers->on_mark = options->on_mark;
    consumers->mark_context = options->mark_context;
    pk_consumers_open(consumers);
    pk_session.safepoints = options->safepoints != 0;
    pk_session.tick_interval = options->tick_interval;
    pk_session_new_epoch();
    error = pk_session.preloaded ? 0 : open_session(options);
    if (error) {
        close_consumers();
        drop_tally();
    }
    return error;
}

int pk_control_start(const struct profkit_options *given) {
    struct profkit_options options = PROFKIT_OPTIONS_INIT;
    struct pk_consumers consumers = {0};
    if (!read_options(given, &options, &consumers.tracker))
        return EINVAL;
    if (!claim(OFF))
        return EALREADY;
    int error = start(&options, &consumers);
    state = error ? OFF : ON;
    return error;
}

static bool is_in_callback(void) {
    return pk_self.callbacks || (pk_self.record && pk_self.record->holder == PK_HELD_BY_OWNER);
}

static int stop(void) {
    int error = 0;
    if (!pk_session.preloaded) {
        pk_watcher_stop();
        error = pk_session_close();
    }
    close_consumers();
    return error;
}

int pk_control_stop(void) {
    if (is_in_callback())
        return EDEADLK;
    if (!claim(ON))
        return EINVAL;
    int error = stop();
    state = OFF;
    return error;
}

int pk_control_flush(void) {
    if (pk_self.record && pk_self.record->holder == PK_HELD_BY_OWNER)
        return EDEADLK;
    struct pk_thread *thread = state == ON ? pk_thread_enter() : NULL;
    if (!thread)
        return EINVAL;
    struct pk_pkp_file *file = &pk_session.file;
    int error = (int)file->header->failure;
    if (!error && file->path[0] && syscall(SYS_fdatasync, pk_os_kept_fd(&file->kept)) != 0)
        error = errno;
    pk_thread_leave(thread);
    return error;
}

int pk_control_discard(void) {
    if (is_in_callback())
        return EDEADLK;
    if (claim(ON))
        stop();
    else if (!claim(OFF))
        return EINVAL;
    int error = tally ? 0 : EINVAL;
    if (tally && !pk_session.preloaded && pk_session.file.path[0] && unlink(pk_session.file.path) != 0)
        error = errno;
    drop_tally();
    state = OFF;
    return error;
}

struct profkit_samples *pk_control_samples(void) {
    if (!claim(OFF))
        return NULL;
    struct profkit_samples *samples = pk_samples_open(tally);
    state = OFF;
    return samples;
}
