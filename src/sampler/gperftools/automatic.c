/* Profiles a program that makes no calls, as CPUPROFILE and CPUPROFILESIGNAL ask. */
#include <errno.h>
#include <limits.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sampler/gperftools/profiler.h"
#include "sampler/ticks/watcher.h"

enum { INHERITED_BIT = 0x80 };

static char automatic_path[PATH_MAX];
static sem_t switches;

static void on_switch_signal(int signo) {
    (void)signo;
    int saved_errno = errno;
    sem_post(&switches);
    errno = saved_errno;
}

static void start_or_complain(const char *path) {
    if (!ProfilerStart(path))
        fprintf(stderr, "profkit: cannot profile to %s: %s\n", path, strerror(errno));
}

/* Starting and stopping are not safe in a signal handler, so a thread does them. */
static void *run_switches(void *unused) {
    for (unsigned number = 0; TEMP_FAILURE_RETRY(sem_wait(&switches)) == 0;) {
        char path[sizeof automatic_path + 16];
        if (ProfilingIsEnabledForAllThreads()) {
            ProfilerStop();
        } else {
            snprintf(path, sizeof path, "%s.%u", automatic_path, number++);
            start_or_complain(path);
        }
    }
    return unused;
}

static bool listen_for(int signo) {
    struct sigaction action = {.sa_handler = on_switch_signal, .sa_flags = SA_RESTART}, old;
    if (sigaction(signo, NULL, &old) != 0 || old.sa_handler != SIG_DFL || sem_init(&switches, 0, 0) != 0 ||
        sigaction(signo, &action, NULL) != 0)
        return false;
    pthread_t thread;
    return pk_start_own_thread(&thread, run_switches) == 0 && pthread_detach(thread) == 0;
}

__attribute__((constructor)) static void on_load(void) {
    int saved_errno = errno;
    char *path = secure_getenv("CPUPROFILE");
    const char *signal_number = getenv("CPUPROFILESIGNAL");
    if (path && *path) {
        /* As gperftools does, mark the variable in place, so that a descendant writes a file of its own. */
        if (*path & INHERITED_BIT)
            snprintf(automatic_path, sizeof automatic_path, "%c%s_%d", *path & ~INHERITED_BIT, path + 1, getpid());
        else
            snprintf(automatic_path, sizeof automatic_path, "%s", path);
        *path = (char)(*path | INHERITED_BIT);
        if (!signal_number)
            start_or_complain(automatic_path);
        else if (!listen_for((int)strtol(signal_number, NULL, 10)))
            fprintf(stderr, "profkit: CPUPROFILESIGNAL=%s is no signal, or is in use\n", signal_number);
    }
    errno = saved_errno;
}
