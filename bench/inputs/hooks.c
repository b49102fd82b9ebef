/* Prints the nanoseconds that each of libprofkit's fast paths takes while recording, and those of a malloc and free. */
#include <profkit/profkit.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 20 * 1000 * 1000, ROUNDS = 7 };

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Keeps the compiler from holding a countdown in a register, or dropping an allocation. */
static inline void *opaque(void *pointer) {
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

#define MEASURE(name, statement)                                                                                       \
    do {                                                                                                               \
        double start = cpu_ns();                                                                                       \
        for (int call = 0; call < CALLS; call++) {                                                                     \
            statement;                                                                                                 \
            opaque(NULL);                                                                                              \
        }                                                                                                              \
        printf("%s\t%.3f\n", name, (cpu_ns() - start) / CALLS);                                                        \
    } while (0)

int main(void) {
    static char block[4096];
    /* Before the library starts a thread, which makes malloc slower. */
    for (int round = 0; round < ROUNDS; round++)
        MEASURE("malloc and free", free(opaque(malloc(32))));

    struct profkit_options options = PROFKIT_OPTIONS_INIT;
    options.heap_interval = 1 << 30;
    options.tick_interval = 1 << 20;
    options.safepoints = 1;
    if (profkit_start(&options) != 0)
        return 1;
    for (int round = 0; round < ROUNDS; round++) {
        MEASURE("allocation hook", profkit_alloc(NULL, block, 32, PROFKIT_YOUNG));
        MEASURE("tick", profkit_tick());
        MEASURE("safepoint", profkit_safepoint(0));
        MEASURE("free hook", profkit_free(NULL, block + 2048));
        MEASURE("push and pop", (profkit_push(&(struct profkit_frame){.function = "f"}), profkit_pop()));
    }
    return profkit_stop();
}
