/* Writes gperftools' binary CPU profile. */
#include "sampler/gperftools/profiler.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "sampler/api/consumers.h"
#include "sampler/stacks/modules.h"
#include "sampler/stacks/unwinder.h"
#include "sampler/ticks/watcher.h"

enum { MAX_FRAMES = 254, MAX_HZ = 4000, TALLY_BYTES = 256 << 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    struct pk_tally *tally; /* NULL when idle */
    struct pk_kept_file file;
    char path[PATH_MAX];
    struct ProfilerState state;
    uint64_t samples_written, bytes_written;
    int error; /* of the first write that failed */
} profiler;

/* Not through stdio, whose buffer a forked child would write a second time. */
static void put(const void *bytes, size_t length) {
    for (size_t done = 0; done < length && !profiler.error;) {
        ssize_t wrote = write(pk_os_kept_fd(&profiler.file), (const char *)bytes + done, length - done);
        if (wrote < 0 && errno != EINTR)
            profiler.error = errno;
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    profiler.bytes_written += length;
}

static void write_samples(void) {
    for (struct pk_tally_entry *entry = pk_tally_newest(profiler.tally); entry; entry = entry->older) {
        uint64_t record[2 + MAX_FRAMES] = {atomic_exchange(&entry->counts[PROFKIT_STATE_NORMAL], 0),
                                           entry->stack.depth};
        const uint64_t *frames = entry->stack.bytes;
        if (!record[0] || !record[1])
            continue;
        /* The format has return addresses as they are. */
        for (size_t i = 0; i < entry->stack.depth; i++)
            record[2 + i] = pk_frame_address(frames[i]) + (i > 0);
        put(record, (2 + entry->stack.depth) * sizeof *record);
        profiler.samples_written += record[0];
    }
}

static void write_maps(void) {
    char buffer[4096];
    int fd = pk_os_open("/proc/self/maps", O_RDONLY);
    for (ssize_t got; (got = read(fd, buffer, sizeof buffer)) > 0;)
        put(buffer, (size_t)got);
    pk_os_close(fd);
}

static void stop_sampling(void) {
    pk_watcher_stop();
    pk_session_close();
    pk_consumers_close();
}

static int start_sampling(uint64_t period_us, const struct ProfilerOptions *options) {
    enum pkp_clock clock = getenv("CPUPROFILE_REALTIME") ? PKP_CLOCK_WALL : PKP_CLOCK_CPU;
    struct pkp_header settings = {.max_depth = MAX_FRAMES};
    *(clock == PKP_CLOCK_CPU ? &settings.cpu_period_ns : &settings.wall_period_ns) = period_us * 1000;
    int error = pk_pkp_file_create(&pk_session.file, NULL, &settings);
    if (error)
        return error;
    pk_consumers_open(&(struct pk_consumers){.tally = profiler.tally,
                                             .filter = options ? options->filter_in_thread : NULL,
                                             .filter_context = options ? options->filter_in_thread_arg : NULL});
    pk_session_open(0);
    error = pk_watcher_start(clock, period_us * 1000);
    if (error)
        stop_sampling();
    return error;
}

static void become_idle(void) {
    pk_os_kept_close(&profiler.file);
    pk_tally_unref(profiler.tally);
    memset(&profiler, 0, sizeof profiler);
}

static bool start(const char *path, const struct ProfilerOptions *options) {
    if (profiler.tally || !path || pk_session_init() != 0)
        return false;
    int fd = pk_os_open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
    if (fd < 0)
        return false;
    pk_os_keep(&profiler.file, fd, realpath(path, profiler.path) ? profiler.path : "", O_WRONLY | O_APPEND);
    const char *frequency = getenv("CPUPROFILE_FREQUENCY");
    long hz = frequency ? strtol(frequency, NULL, 10) : 0;
    uint64_t period_us = 1000000 / (uint64_t)(hz <= 0 ? PKP_DEFAULT_HZ : hz > MAX_HZ ? MAX_HZ : hz);
    profiler.tally = pk_tally_new(TALLY_BYTES);
    if (!profiler.tally || start_sampling(period_us, options) != 0) {
        become_idle();
        return false;
    }
    const uint64_t header[] = {0, 3, 0, period_us, 0};
    put(header, sizeof header);
    profiler.state = (struct ProfilerState){.enabled = 1, .start_time = time(NULL)};
    snprintf(profiler.state.profile_name, sizeof profiler.state.profile_name, "%s", path);
    return true;
}

int ProfilerStartWithOptions(const char *path, const struct ProfilerOptions *options) {
    pthread_mutex_lock(&lock);
    bool started = start(path, options);
    pthread_mutex_unlock(&lock);
    return started;
}

int ProfilerStart(const char *path) {
    return ProfilerStartWithOptions(path, NULL);
}

void ProfilerStop(void) {
    static const uint64_t trailer[] = {0, 1, 0};
    pthread_mutex_lock(&lock);
    if (profiler.tally) {
        stop_sampling();
        write_samples();
        put(trailer, sizeof trailer);
        fprintf(stderr, "PROFILE: interrupts/evictions/bytes = %lu/%lu/%lu\n", profiler.samples_written,
                pk_tally_lost(profiler.tally), profiler.bytes_written);
        write_maps();
        if (profiler.error)
            fprintf(stderr, "profkit: %s: %s\n", profiler.state.profile_name, strerror(profiler.error));
        become_idle();
    }
    pthread_mutex_unlock(&lock);
}

void ProfilerFlush(void) {
    pthread_mutex_lock(&lock);
    if (profiler.tally)
        write_samples();
    pthread_mutex_unlock(&lock);
}

void ProfilerGetCurrentState(struct ProfilerState *state) {
    pthread_mutex_lock(&lock);
    uint64_t samples = profiler.samples_written;
    for (struct pk_tally_entry *e = profiler.tally ? pk_tally_newest(profiler.tally) : NULL; e; e = e->older)
        samples += e->counts[PROFKIT_STATE_NORMAL];
    *state = profiler.state;
    state->samples_gathered = (int)samples;
    pthread_mutex_unlock(&lock);
}

int ProfilingIsEnabledForAllThreads(void) {
    return pk_session.on;
}

/* Threads are found without it, and gperftools' own two below do nothing either. */
void ProfilerRegisterThread(void) {
}

void ProfilerEnable(void) {
}

void ProfilerDisable(void) {
}

int ProfilerGetStackTrace(void **result, int max_depth, int skip_count, const void *context) {
    struct pk_site site = context ? pk_arch_interrupted_site(context) : PK_CALL_SITE();
    uint64_t frames[MAX_FRAMES];
    int saved_errno = errno, found = (int)pk_unwind(&site, frames, MAX_FRAMES), depth = 0;
    for (int i = skip_count > 0 ? skip_count : 0; i < found && depth < max_depth; i++)
        result[depth++] = (void *)(pk_frame_address(frames[i]) + (i > 0 || !context));
    errno = saved_errno;
    return depth;
}

/* The file is the parent's. */
static void in_forked_child(void) {
    pthread_mutex_init(&lock, NULL);
    become_idle();
}

__attribute__((constructor)) static void on_load(void) {
    int saved_errno = errno;
    pk_session_init();
    pthread_atfork(NULL, NULL, in_forked_child);
    errno = saved_errno;
}

__attribute__((destructor)) static void on_unload(void) {
    ProfilerStop();
}
