/* For programs that the sampler's tests record: each runs the scenario that its first argument names. */
#ifndef PK_TESTS_SCENARIO_H
#define PK_TESTS_SCENARIO_H

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEPT __attribute__((noinline, unused))
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

/* Stops the compiler from dropping an allocation, or making a call a jump. */
static inline void *use(void *block) {
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

/* Hides a number from the compiler. */
static inline size_t opaque(size_t number) {
    __asm__ volatile("" : "+r"(number));
    return number;
}

/* Those after the scenario's name. */
__attribute__((unused)) static char **arguments;

static inline double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Whether the calling thread has yet to reach this much CPU time. Reading the CPU clock lets a busy kernel switch
 * threads between its ticks, so that none may land here. It is read only once the time left could have been used. */
static inline int before(double cpu_seconds) {
    static __thread double goal, earliest;
    double now = seconds(CLOCK_MONOTONIC);
    if (goal != cpu_seconds || now >= earliest) {
        goal = cpu_seconds;
        earliest = now + cpu_seconds - seconds(CLOCK_THREAD_CPUTIME_ID);
    }
    return now < earliest;
}

static inline __attribute__((always_inline)) void spin(double cpu_seconds) {
    for (double until = seconds(CLOCK_THREAD_CPUTIME_ID) + cpu_seconds; before(until);)
        for (int i = 0; i < 50000; i++)
            use(NULL);
}

static inline void run_threads(int count, void *(*routine)(void *)) {
    pthread_t threads[64];
    for (long i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, routine, (void *)i) == 0);
    for (int i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIO(function)                                                                                             \
    { #function, function }

#define SCENARIOS(...)                                                                                                 \
    int main(int argc, char **argv) {                                                                                  \
        static const struct scenario scenarios[] = {__VA_ARGS__};                                                      \
        for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {                                \
            if (strcmp(argv[1], scenarios[i].name) == 0) {                                                             \
                arguments = argv + 2;                                                                                  \
                scenarios[i].run();                                                                                    \
                return puts("done") < 0;                                                                               \
            }                                                                                                          \
        }                                                                                                              \
        return 64;                                                                                                     \
    }

#endif
