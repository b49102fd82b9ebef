/* Joins the recording that `profkit record` has made, or starts one from the environment. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "sampler/api/engine.h"
#include "sampler/preload/heirs.h"
#include "sampler/preload/mappings.h"
#include "sampler/preload/preload.h"
#include "sampler/stacks/modules.h"
#include "sampler/ticks/lookout.h"
#include "sampler/ticks/ticks.h"

enum stage { UNTOUCHED, STARTING, READY };

extern struct pk_next __start_pk_next[], __stop_pk_next[];

static _Atomic int stage;
static bool made_file;

static const char *variable(const char *name) {
    const char *value = pk_variable_in(environ, name);
    return value && *value ? value : NULL;
}

static void complain(const char *about, const char *problem) {
    char line[512];
    int length = snprintf(line, sizeof line, "profkit: %.300s: %s; not recording\n", about, problem);
    if (write(STDERR_FILENO, line, (size_t)length) < 0)
        return;
}

/* Leaves `*value` alone if the variable is not set. */
static bool read_number(const char *name, uint64_t most, uint64_t *value) {
    const char *text = variable(name), *end = text;
    if (!text)
        return true;
    *value = pk_os_parse(&end, 10);
    unsigned shift = *end == 'K' ? 10 : *end == 'M' ? 20 : 0;
    if (end > text && !end[shift != 0] && end - text < 19 && *value <= most >> shift) {
        *value <<= shift;
        return true;
    }
    complain(name, "not a whole number in its range");
    return false;
}

static bool read_settings(struct pkp_header *settings) {
    const char *heap = variable("PROFKIT_HEAP");
    bool has_mode = heap || variable("PROFKIT_CPU") || variable("PROFKIT_WALL");
    bool exact = heap && strcmp(heap, "exact") == 0;
    uint64_t cpu_hz = has_mode ? 0 : PKP_DEFAULT_HZ, wall_hz = 0, depth = 0, seconds = 0, paused = 0, locks = 0;
    settings->heap_interval = has_mode ? exact : PKP_DEFAULT_HEAP_INTERVAL;
    if (!read_number("PROFKIT_CPU", PKP_MAX_HZ, &cpu_hz) || !read_number("PROFKIT_WALL", PKP_MAX_HZ, &wall_hz) ||
        (!exact && !read_number("PROFKIT_HEAP", PKP_MAX_HEAP_INTERVAL, &settings->heap_interval)) ||
        !read_number("PROFKIT_MAX_DEPTH", PKP_MAX_DEPTH, &depth) ||
        !read_number("PROFKIT_DURATION", UINT32_MAX, &seconds) || !read_number("PROFKIT_PAUSED", 1, &paused) ||
        !read_number("PROFKIT_LOCKS", 1, &locks))
        return false;
    settings->cpu_period_ns = cpu_hz ? PK_NS_PER_S / cpu_hz : 0;
    settings->wall_period_ns = wall_hz ? PK_NS_PER_S / wall_hz : 0;
    settings->max_depth = depth ? (uint32_t)depth : PKP_DEFAULT_DEPTH;
    settings->duration_ns = seconds * PK_NS_PER_S;
    settings->modes |= locks ? PKP_MODE_LOCKS : 0;
    settings->control = paused ? PKP_PAUSED | PKP_WAS_PAUSED : 0;
    return true;
}

/* A descendant that cannot join, say because it outlived the file, keeps quiet: its stderr is the host's. */
static bool open_file(void) {
    const char *joined = variable(PKP_JOIN_VARIABLE), *output = variable("PROFKIT_OUTPUT");
    if (joined)
        return pk_heirs_join(joined) == 0;
    struct pkp_header settings = {0};
    if (!output || !read_settings(&settings))
        return false;
    int error = pk_pkp_file_create(&pk_session.file, output, &settings);
    if (error)
        complain(output, strerrordesc_np(error));
    return made_file = !error;
}

static void start(void) {
    pk_preload_find_allocator();
    if (getauxval(AT_SECURE) || !open_file() || pk_session_init() != 0)
        return;
    const struct pkp_header *header = pk_session.file.header;
    if (header->cpu_period_ns || header->wall_period_ns)
        pk_ticks_install(PK_NEXT(sigaction));
    if (header->heap_interval)
        pk_allocators_adopt();
    pk_session.preloaded = true;
    pk_session.earlier_cpu_ns = made_file ? pk_os_clock_ns(CLOCK_PROCESS_CPUTIME_ID) : 0;
    pk_session_open(pk_mappings_probe());
}

bool pk_preload_ready(void) {
    if (PK_LIKELY(atomic_load_explicit(&stage, memory_order_acquire) == READY))
        return true;
    int untouched = UNTOUCHED, saved_errno = errno;
    /* libc sets `environ` when it is ready for use. */
    if (!environ || !atomic_compare_exchange_strong(&stage, &untouched, STARTING))
        return false;
    start();
    pk_mappings_catch_up();
    stage = READY;
    errno = saved_errno;
    return true;
}

/* Descendants then join the file and do not replace it. This waits for the constructor because the first `malloc`
 * may come from inside `setenv`. */
static void invite_descendants(void) {
    static char entry[sizeof PKP_JOIN_VARIABLE + PATH_MAX];
    snprintf(entry, sizeof entry, "%s=%s", PKP_JOIN_VARIABLE, pk_session.file.path);
    pk_self.nested++;
    PK_NEXT(putenv)(entry);
    pk_self.nested--;
}

void pk_preload_find_next(void) {
    for (struct pk_next *next = __start_pk_next; next != __stop_pk_next; next++)
        pk_next_address(next);
}

__attribute__((constructor)) static void on_load(int argc, char **argv) {
    int saved_errno = errno;
    pk_preload_ready();
    pk_preload_find_next();
    pk_heirs_init(argv + argc + 1);
    if (made_file)
        invite_descendants();
    struct pk_thread *thread = pk_session.on ? pk_thread_get() : NULL;
    if (thread) {
        thread->entry_frames[0] = pk_frame_at(getauxval(AT_ENTRY));
        thread->entry_depth = 1;
        pk_ticks_count_loading();
        if (pk_ticks_installed())
            pk_preload_divert_threads();
        if (pk_session.file.header->modes & PKP_MODE_LOCKS)
            pk_locks_watch();
        if (!(pk_session.file.header->modes & PKP_MODE_MONITORED))
            pk_lookout_start();
    }
    errno = saved_errno;
}

PK_EXPORT const struct pk_engine *profkit_preload_engine(void) {
    return pk_preload_ready() && pk_session.on ? &pk_engine : NULL;
}
