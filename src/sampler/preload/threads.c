/* Gives each new thread its timer, before its own code runs. */
#include <gnu/libc-version.h>
#include <pthread.h>
#include <threads.h>

#include "sampler/memory.h"
#include "sampler/preload/preload.h"
#include "sampler/preload/rebind.h"
#include "sampler/stacks/modules.h"
#include "sampler/ticks/lookout.h"
#include "sampler/ticks/ticks.h"

struct launch {
    void *(*routine)(void *argument);
    int (*c11_routine)(void *argument);
    void *argument;
    bool has_large_stack;
};

/* Not from `malloc`: freeing it would give the new thread an arena, which takes 64 MiB of address space. */
static struct launch *new_launch(struct launch wanted, const pthread_attr_t *attributes) {
    int saved_errno = errno;
    struct launch *launch = pk_preload_ready() && pk_ticks_installed() ? pk_memory_new(sizeof *launch) : NULL;
    size_t bytes = 0;
    pk_preload_expect_thread();
    if (launch) {
        *launch = wanted;
        launch->has_large_stack =
            attributes && pthread_attr_getstacksize(attributes, &bytes) == 0 && !pk_signal_stack_covers(bytes);
    }
    errno = saved_errno;
    return launch;
}

static void free_launch(struct launch *launch) {
    if (launch)
        pk_memory_free(launch, sizeof *launch);
}

void pk_preload_begin_thread(uintptr_t routine, struct pk_site site) {
    int saved_errno = errno;
    struct pk_thread *thread = pk_thread_get();
    if (thread) {
        thread->entry_frames[0] = pk_frame_at(routine);
        thread->entry_depth = 1 + (uint32_t)pk_unwind(&site, thread->entry_frames + 1, PK_ENTRY_DEPTH - 1);
    }
    pk_lookout_resume();
    errno = saved_errno;
}

static struct launch begin_thread(struct launch *given, struct pk_site site) {
    struct launch launch = *given;
    free_launch(given);
    pk_self.has_large_stack = launch.has_large_stack;
    pk_preload_begin_thread(launch.routine ? (uintptr_t)launch.routine : (uintptr_t)launch.c11_routine, site);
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

typedef int creator(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument);

static int create(creator *next, pthread_t *thread, const pthread_attr_t *attributes, struct launch wanted) {
    struct launch *launch = wanted.routine == run_thread ? NULL : new_launch(wanted, attributes);
    int error = next(thread, attributes, launch ? run_thread : wanted.routine, launch ? launch : wanted.argument);
    if (error)
        free_launch(launch);
    return error;
}

PK_EXPORT int pthread_create(pthread_t *newthread, const pthread_attr_t *attr, void *(*start_routine)(void *),
                             void *arg) {
    return create(PK_NEXT(pthread_create), newthread, attr, (struct launch){.routine = start_routine, .argument = arg});
}

static creator *libc_create;

static int create_for_lookup(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                             void *argument) {
    return create(libc_create, thread, attributes, (struct launch){.routine = routine, .argument = argument});
}

void pk_preload_divert_threads(void) {
    const struct link_map *libc = pk_rebind_module(gnu_get_libc_version());
    libc_create = libc ? (creator *)pk_rebind_newest(libc, "pthread_create") : NULL;
    if (libc_create)
        pk_rebind_versions(libc, "pthread_create", (void *)libc_create, (void *)create_for_lookup);
}

PK_EXPORT int thrd_create(thrd_t *thr, thrd_start_t func, void *arg) {
    struct launch *launch = new_launch((struct launch){.c11_routine = func, .argument = arg}, NULL);
    int result = PK_NEXT(thrd_create)(thr, launch ? run_c11_thread : func, launch ? launch : arg);
    if (result != thrd_success)
        free_launch(launch);
    return result;
}
