/* Workloads whose figures are known by construction. */
#include "scenario.h"

#include <malloc.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc): some scenarios leak on purpose

#define ALLOCATES(name, call)                                                                                          \
    KEPT static void *name(void) {                                                                                     \
        return use(call);                                                                                              \
    }

static void *aligned_by_posix(size_t size) {
    void *block = NULL;
    CHECK(posix_memalign(&block, 64, size) == 0);
    return block;
}

ALLOCATES(by_malloc, malloc(1001))
ALLOCATES(by_calloc, calloc(2, 501))
ALLOCATES(by_realloc, realloc(use(malloc(3)), 1000))
ALLOCATES(by_reallocarray, reallocarray((void *)opaque(0), 4, 251))
ALLOCATES(by_posix_memalign, aligned_by_posix(1005))
ALLOCATES(by_aligned_alloc, aligned_alloc(64, 1024))
ALLOCATES(by_memalign, memalign(128, 1007))
ALLOCATES(by_valloc, valloc(1008))
ALLOCATES(leak, malloc(7000))

static void family(void) {
    void *(*const calls[])(void) = {by_malloc,         by_calloc,        by_realloc,  by_reallocarray,
                                    by_posix_memalign, by_aligned_alloc, by_memalign, by_valloc};
    for (size_t i = 0; i < 10 * sizeof calls / sizeof *calls; i++)
        free(calls[i / 10]());
    /* A realloc that fails leaves its block live. */
    CHECK(!realloc(leak(), opaque(SIZE_MAX / 2)));
}

ALLOCATES(small, malloc(32))
ALLOCATES(large, malloc(300000))
ALLOCATES(mixed_small, malloc(100))
ALLOCATES(mixed_large, malloc(20001))
ALLOCATES(temporary, malloc(3001))

static void sizes(void) {
    for (int i = 0; i < 2000000; i++)
        free(small());
    for (int i = 0; i < 500; i++)
        free(large());
    for (int i = 0; i < 200000; i++) {
        void *first = mixed_small(), *second = i % 100 ? NULL : mixed_large();
        free(first);
        free(second);
    }
    for (int i = 0; i < 10000; i++)
        free(temporary());
}

static void print_cpu_time(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000L +
                        (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000L);
}

static double share;

KEPT static void heavy(void) {
    spin(share * 0.75);
}

KEPT static void light(void) {
    spin(share * 0.25);
}

static void *worker(void *number) {
    char name[16];
    snprintf(name, sizeof name, "worker-%ld", (long)number);
    pthread_setname_np(pthread_self(), name);
    heavy();
    light();
    return use(NULL);
}

/* Arguments: threads, and CPU seconds for all of them. */
static void cpu(void) {
    int threads = (int)strtol(arguments[0], NULL, 10);
    share = strtod(arguments[1], NULL) / threads;
    run_threads(threads, worker);
    print_cpu_time();
}

static void *brief(void *unused) {
    spin(0.0003);
    free(by_malloc());
    return unused;
}

static void short_threads(void) {
    for (int i = 0; i < 500; i++)
        run_threads(4, brief);
    print_cpu_time();
}

static int c11_worker(void *unused) {
    (void)unused;
    spin(0.1);
    return 5;
}

static void c11_thread(void) {
    thrd_t thread;
    int result = 0;
    CHECK(thrd_create(&thread, c11_worker, NULL) == thrd_success && thrd_join(thread, &result) == thrd_success);
    CHECK(result == 5);
}

KEPT static void *sleeper(void *unused) {
    double start = seconds(CLOCK_MONOTONIC);
    usleep(400000);
    printf("%.0f\n", (seconds(CLOCK_MONOTONIC) - start) * 1e9);
    return unused;
}

static void blocked(void) {
    run_threads(1, sleeper);
}

ALLOCATES(in_parent, malloc(100000))
ALLOCATES(in_child, malloc(20000))
ALLOCATES(before_exec, malloc(3000))
ALLOCATES(after_exec, malloc(400))

static void second_image(void) {
    after_exec();
    spin(0.05);
}

static void tree(void) {
    void *inherited = in_parent();
    if (fork() == 0) {
        free(inherited);
        in_child();
        exit(0);
    }
    if (fork() == 0) {
        before_exec();
        execl("/proc/self/exe", "again", "second_image", NULL);
    }
    for (int status; wait(&status) > 0;)
        CHECK(status == 0);
}

static void dies(void) {
    leak();
    if (strcmp(arguments[0], "kill") == 0)
        raise(SIGKILL);
    if (strcmp(arguments[0], "crash") == 0)
        raise(SIGSEGV);
    _exit(3);
}

/* Like a server: each byte on standard input is a request, which is answered. */
static void serves(void) {
    for (char request; read(STDIN_FILENO, &request, 1) == 1;) {
        (request == 'a' ? by_malloc : request == 'b' ? by_calloc : leak)();
        CHECK(write(STDOUT_FILENO, &request, 1) == 1);
    }
}

static void resident(void) {
    size_t bytes = 64 << 20;
    use(memset(use(malloc(bytes)), 1, bytes));
    spin(0.05);
}

SCENARIOS(SCENARIO(family), SCENARIO(sizes), SCENARIO(cpu), SCENARIO(short_threads), SCENARIO(c11_thread),
          SCENARIO(blocked), SCENARIO(tree), SCENARIO(second_image), SCENARIO(dies), SCENARIO(serves),
          SCENARIO(resident))
// NOLINTEND(clang-analyzer-unix.Malloc)
