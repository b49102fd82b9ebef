/* A server that is hard to attach to. Its threads allocate, compute, fork, load a library, send signals and wait in
 * `epoll_wait`, and check each result. It answers a line of input once every thread has moved on, and at the end of the
 * input prints how many calls failed with EINTR and how many signals were lost. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

static atomic_long sent, taken, interruptions;
static atomic_bool is_over;
static int poller;

static void allocate(void) {
    char *blocks[64];
    for (size_t i = 0; i < 64; i++)
        blocks[i] = memset(use(malloc(16 + i * i * 7)), (int)i, 16);
    for (size_t i = 0; i < 64; i++) {
        blocks[i] = realloc(blocks[i], 24 + i * 100);
        CHECK(blocks[i][15] == (char)i);
        free(blocks[i]);
    }
}

/* Keeps values in vector registers and in `errno`. */
static void compute(void) {
    double sum = 0;
    errno = EDOM;
    for (size_t i = 0; i < opaque(200000); i++)
        sum += (double)i;
    CHECK(sum == 199999.0 * 100000 && *(volatile int *)&errno == EDOM);
    usleep(500);
}

static void make_child(void) {
    int status;
    pid_t child = fork();
    if (!child) {
        allocate();
        _exit(7);
    }
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
    usleep(2000);
}

static void load_library(void) {
    void *library = dlopen("libm.so.6", RTLD_NOW);
    CHECK(library && dlsym(library, "cos") && dlclose(library) == 0);
    usleep(1000);
}

static void wait_for_events(void) {
    interruptions += epoll_wait(poller, &(struct epoll_event){0}, 1, 3) < 0;
}

static void count_signal(int signo) {
    (void)signo;
    taken++;
}

static void send_signal(void) {
    sent += pthread_sigqueue(pthread_self(), SIGRTMIN + 1, (union sigval){0}) == 0;
    if (sent % 64 == 0)
        usleep(1000);
}

static struct job {
    void (*step)(void);
    atomic_long steps;
    pthread_t thread;
} jobs[] = {{.step = make_child},   {.step = allocate},        {.step = compute},
            {.step = load_library}, {.step = wait_for_events}, {.step = send_signal}};
enum { JOBS = sizeof jobs / sizeof *jobs };

static void *work(void *context) {
    for (struct job *job = context; !is_over; job->steps++)
        job->step();
    return NULL;
}

int main(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    signal(SIGRTMIN + 1, count_signal);
    poller = epoll_create1(0);
    for (size_t i = 0; i < JOBS; i++)
        CHECK(pthread_create(&jobs[i].thread, NULL, work, &jobs[i]) == 0);
    for (char line[16]; puts("ready") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin);)
        for (size_t i = 0; i < JOBS; i++)
            for (long before = jobs[i].steps; jobs[i].steps == before;)
                usleep(200);
    is_over = true;
    for (size_t i = 0; i < JOBS; i++)
        CHECK(pthread_join(jobs[i].thread, NULL) == 0);
    printf("%ld interrupted, %ld lost\n", interruptions, sent - taken);
    return 0;
}
