/* Gives each new thread its timers, before its own code runs. */
#include <pthread.h>
#include <threads.h>

#include "sampler/preload/preload.h"
#include "sampler/stacks/modules.h"
#include "sampler/ticks/ticks.h"

struct launch {
    void *(*routine)(void *argument);
    int (*c11_routine)(void *argument);
    void *argument;
};

static struct launch *new_launch(struct launch wanted) {
    bool timed = pk_preload_ready() && pk_ticks_installed();
    struct launch *launch = timed ? pk_real.malloc(sizeof *launch) : NULL;
    if (launch)
        *launch = wanted;
    return launch;
}

static struct launch begin_thread(struct launch *given, struct pk_site site) {
    struct launch launch = *given;
    int saved_errno = errno;
    pk_real.free(given);
    struct pk_thread *thread = pk_thread_get();
    if (thread) {
        thread->entry_frames[0] =
            pk_frame_at(launch.routine ? (uintptr_t)launch.routine : (uintptr_t)launch.c11_routine);
        thread->entry_depth = 1 + (uint32_t)pk_unwind(&site, thread->entry_frames + 1, PK_ENTRY_DEPTH - 1);
    }
    errno = saved_errno;
    return launch;
}

static void *run_thread(void *given) {
    struct launch launch = begin_thread(given, PK_CALL_SITE());
    return launch.routine(launch.argument);
}

static int run_c11_thread(void *given) {
    struct launch launch = begin_thread(given, PK_CALL_SITE());
    return launch.c11_routine(launch.argument);
}

PK_EXPORT int pthread_create(pthread_t *newthread, const pthread_attr_t *attr, void *(*start_routine)(void *),
                             void *arg) {
    struct launch *launch = new_launch((struct launch){.routine = start_routine, .argument = arg});
    int error = PK_NEXT(pthread_create)(newthread, attr, launch ? run_thread : start_routine, launch ? launch : arg);
    if (error)
        pk_real.free(launch);
    return error;
}

PK_EXPORT int thrd_create(thrd_t *thr, thrd_start_t func, void *arg) {
    struct launch *launch = new_launch((struct launch){.c11_routine = func, .argument = arg});
    int result = PK_NEXT(thrd_create)(thr, launch ? run_c11_thread : func, launch ? launch : arg);
    if (result != thrd_success)
        pk_real.free(launch);
    return result;
}
