/* Spends CPU time in `grind` under known callers: in a thread that names itself, in a forked child, and in itself. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

static long cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noinline)) static void grind(void) {
    for (long end = cpu_ms() + 60; cpu_ms() < end;)
        for (int i = 0; i < 200000; i++)
            sink += (unsigned long)i;
}

__attribute__((noinline)) static void *in_thread(void *unused) {
    pthread_setname_np(pthread_self(), "miller");
    grind();
    sink++;
    return unused;
}

__attribute__((noinline)) static void in_child(void) {
    grind();
    _exit(0);
}

__attribute__((noinline)) static void in_large_frame(void) {
    volatile char room[4096];
    room[0] = 1;
    grind();
    sink += (unsigned long)room[0];
}

int main(void) {
    pid_t child = fork();
    if (child == 0)
        in_child();
    pthread_t thread;
    if (child < 0 || pthread_create(&thread, NULL, in_thread, NULL) != 0)
        return EXIT_FAILURE;
    in_large_frame();
    return pthread_join(thread, NULL) != 0 || waitpid(child, NULL, 0) != child;
}
