/* A program written for gperftools' -lprofiler. The declarations are those of <gperftools/profiler.h>. */
#include "scenario.h"

#include <execinfo.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

struct ProfilerOptions {
    int (*filter_in_thread)(void *);
    void *filter_in_thread_arg;
};

struct ProfilerState {
    int enabled;
    time_t start_time;
    char profile_name[1024];
    int samples_gathered;
};

int ProfilerStart(const char *path);
int ProfilerStartWithOptions(const char *path, const struct ProfilerOptions *options);
void ProfilerStop(void);
void ProfilerFlush(void);
void ProfilerGetCurrentState(struct ProfilerState *state);
int ProfilingIsEnabledForAllThreads(void);
int ProfilerGetStackTrace(void **result, int max_depth, int skip_count, const void *context);

KEPT static void *inside(void *unused) {
    spin(0.2);
    return unused;
}

KEPT static void outside(void) {
    spin(0.1);
}

static void region(void) {
    struct ProfilerState state;
    struct stat status;
    outside();
    CHECK(!ProfilerStart("no/such/folder") && ProfilerStart("region.prof") && !ProfilerStart("second.prof"));
    run_threads(2, inside);
    ProfilerFlush();
    ProfilerGetCurrentState(&state);
    CHECK(state.enabled && state.samples_gathered > 0 && strcmp(state.profile_name, "region.prof") == 0);
    CHECK(stat("region.prof", &status) == 0 && status.st_size > 40);
    ProfilerStop();
    ProfilerStop();
    CHECK(!ProfilingIsEnabledForAllThreads());
    outside();
}

static int is_set(void *flag) {
    return *(volatile int *)flag;
}

static void filtered(void) {
    static int wanted;
    CHECK(ProfilerStartWithOptions("filtered.prof", &(struct ProfilerOptions){is_set, &wanted}));
    outside();
    wanted = 1;
    inside(NULL);
}

static void switched(void) {
    for (int on = 1; on >= 0; on--) {
        raise(SIGUSR2);
        while (ProfilingIsEnabledForAllThreads() != on)
            usleep(1000);
        inside(NULL);
    }
}

KEPT static void asleep(void) {
    struct timespec left = {.tv_nsec = 200000000};
    while (nanosleep(&left, &left) != 0)
        continue;
}

/* Against glibc's backtrace, whose first frame is another call in this function. */
static void stack_trace(void) {
    void *expected[32], *found[32];
    int depth = backtrace(expected, 32);
    CHECK(depth > 3 && ProfilerGetStackTrace(found, 32, 0, NULL) == depth);
    CHECK(memcmp(found + 1, expected + 1, (size_t)(depth - 1) * sizeof *found) == 0);
    CHECK(ProfilerGetStackTrace(found, 2, 1, NULL) == 2 && found[0] == expected[1] && found[1] == expected[2]);
}

SCENARIOS(SCENARIO(region), SCENARIO(filtered), SCENARIO(switched), SCENARIO(asleep), SCENARIO(stack_trace))
