/* What libprofkit-gperftools exports: the interface of gperftools' libprofiler. */
#ifndef PK_SAMPLER_GPERFTOOLS_PROFILER_H
#define PK_SAMPLER_GPERFTOOLS_PROFILER_H

#include "sampler/os.h"

struct ProfilerOptions {
    int (*filter_in_thread)(void *argument);
    void *filter_in_thread_arg;
};

struct ProfilerState {
    int enabled;
    time_t start_time;
    char profile_name[1024];
    int samples_gathered;
};

PK_EXPORT int ProfilerStart(const char *path);
PK_EXPORT int ProfilerStartWithOptions(const char *path, const struct ProfilerOptions *options);
PK_EXPORT void ProfilerStop(void);
PK_EXPORT void ProfilerFlush(void);
PK_EXPORT void ProfilerGetCurrentState(struct ProfilerState *state);
PK_EXPORT int ProfilingIsEnabledForAllThreads(void);
PK_EXPORT void ProfilerRegisterThread(void);
PK_EXPORT void ProfilerEnable(void);
PK_EXPORT void ProfilerDisable(void);
PK_EXPORT int ProfilerGetStackTrace(void **result, int max_depth, int skip_count, const void *context);

#endif
