/* A program written for gperftools' -lprofiler. The declarations are those of <gperftools/profiler.h>. */
#include "scenario.h"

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

SCENARIOS(SCENARIO(region), SCENARIO(filtered), SCENARIO(switched))
