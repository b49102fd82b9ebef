/* CPU time and processes that a sampler could lose. */
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

static void print_cpu_time(void) {
    printf("%.0f\n", seconds(CLOCK_PROCESS_CPUTIME_ID) * 1e9);
}

static KEPT void in_plain_sight(void) {
    spin(0.2);
}

static KEPT void blocks_ticks(void) {
    in_plain_sight();
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(long){-1}, NULL, 8) == 0);
    spin(0.4);
    print_cpu_time();
}

static _Atomic int may_end;

/* It shares its creator's thread-local storage, so it calls nothing. */
static int count_until_told(void *unused) {
    while (!may_end)
        continue;
    return !!unused;
}

static KEPT void raw_thread(void) {
    static _Alignas(16) char stack[65536];
    static _Atomic pid_t running = 1;
    in_plain_sight();
    CHECK(clone(count_until_told, stack + sizeof stack,
                CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_CHILD_CLEARTID, NULL, NULL,
                NULL, &running) > 0);
    while (seconds(CLOCK_PROCESS_CPUTIME_ID) < 0.6)
        usleep(10000);
    may_end = 1;
    while (running)
        syscall(SYS_futex, &running, FUTEX_WAIT, 1, NULL);
    print_cpu_time();
}

static KEPT void errand(void) {
    static void *volatile kept;
    kept = malloc(4242);
    use(kept);
}

/* As servers do it: over the arguments, of which the last is only there to make room. */
static KEPT void titles(void) {
    static const char *const names[] = {"shop: checkpointer", "shop: wal writer"};
    for (size_t i = 0; i < 2; i++) {
        if (fork())
            continue;
        char *first = arguments[-2];
        size_t room = (size_t)(arguments[0] + strlen(arguments[0]) - first);
        memset(first, 0, room);
        snprintf(first, room, "%s", names[i]);
        errand();
        exit(0);
    }
    while (wait(NULL) > 0)
        continue;
}

/* The child lives until its standard input ends. */
static KEPT void leaves_a_daemon(void) {
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0);
    if (!fork()) {
        CHECK(setsid() > 0);
        errand();
        close(1);
        close(2);
        close(ends[1]);
        _exit((int)read(0, &byte, 1));
    }
    close(ends[1]);
    CHECK(read(ends[0], &byte, 1) == 0);
}

SCENARIOS(SCENARIO(blocks_ticks), SCENARIO(raw_thread), SCENARIO(errand), SCENARIO(titles), SCENARIO(leaves_a_daemon))
