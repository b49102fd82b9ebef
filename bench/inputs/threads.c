/* threads idle N SECONDS   N threads wait, and nothing runs
 * threads free KIND N      prints the CPU nanoseconds of a lock and unlock that nobody contends, with N other threads
 * threads fight N          N threads fight for a mutex; prints the nanoseconds that they waited, and the share of that
 *                          in which `long_hold` had it */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spinlock;

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void *idle(void *unused) {
    pause();
    return unused;
}

static void start_idlers(long count) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    for (pthread_t thread; count--;)
        if (pthread_create(&thread, &small, idle, NULL))
            exit(1);
}

/* The best of many short rounds, which a busy machine disturbs least. */
static double time_pairs(char kind) {
    enum { PAIRS = 100000 };
    double best = 1e9;
    pthread_spin_init(&spinlock, 0);
    for (int round = 0; round < 100; round++) {
        double start = now(CLOCK_THREAD_CPUTIME_ID);
        for (int i = 0; kind == 'm' && i < PAIRS; i++)
            pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex);
        for (int i = 0; kind == 'r' && i < PAIRS; i++)
            pthread_rwlock_rdlock(&rwlock), pthread_rwlock_unlock(&rwlock);
        for (int i = 0; kind == 'w' && i < PAIRS; i++)
            pthread_rwlock_wrlock(&rwlock), pthread_rwlock_unlock(&rwlock);
        for (int i = 0; kind == 's' && i < PAIRS; i++)
            pthread_spin_lock(&spinlock), pthread_spin_unlock(&spinlock);
        double each = (now(CLOCK_THREAD_CPUTIME_ID) - start) / PAIRS;
        best = each < best ? each : best;
    }
    return best;
}

/* Under the mutex. The time from a release to the next one is the later holder's. */
static double waited_ns, waited_for_long_ns;
static struct release { double ns, long_ns_so_far; } releases[1 << 20];
static size_t release_count = 1;

static double long_ns_until(double ns) {
    size_t at = release_count - 1;
    while (at && releases[at].ns > ns)
        at--;
    const struct release *before = &releases[at], *after = at + 1 < release_count ? before + 1 : before;
    return before->long_ns_so_far + (after->long_ns_so_far > before->long_ns_so_far ? ns - before->ns : 0);
}

static int last_was_long;

static inline __attribute__((always_inline)) void hold(int is_long) {
    double start = now(CLOCK_MONOTONIC);
    pthread_mutex_lock(&mutex);
    double taken = now(CLOCK_MONOTONIC);
    struct release last = releases[release_count - 1];
    if (start < last.ns) {
        waited_ns += taken - start;
        waited_for_long_ns += last.long_ns_so_far - long_ns_until(start) + (last_was_long ? taken - last.ns : 0);
    }
    for (volatile int i = 0; i < (is_long ? 30000 : 10000); i++)
        continue;
    double end = now(CLOCK_MONOTONIC);
    releases[release_count++] = (struct release){end, last.long_ns_so_far + (is_long ? end - last.ns : 0)};
    last_was_long = is_long;
    pthread_mutex_unlock(&mutex);
    for (volatile int i = 0; i < 10000; i++)
        continue;
}

static __attribute__((noinline)) void long_hold(void) {
    hold(1);
}

static __attribute__((noinline)) void short_hold(void) {
    hold(0);
}

static void *fight(void *unused) {
    for (int i = 0; i < 5000; i++)
        long_hold(), short_hold();
    return unused;
}

int main(int argc, char **argv) {
    if (argc == 4 && strcmp(argv[1], "idle") == 0) {
        start_idlers(strtol(argv[2], NULL, 10));
        return (int)sleep((unsigned)strtol(argv[3], NULL, 10));
    }
    if (argc == 4 && strcmp(argv[1], "free") == 0) {
        start_idlers(strtol(argv[3], NULL, 10));
        return printf("%.2f\n", time_pairs(argv[2][0])) < 0;
    }
    pthread_t threads[64];
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (count < 2 || count > 64)
        return 2;
    releases[0].ns = now(CLOCK_MONOTONIC);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, fight, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return printf("%.0f %.4f\n", waited_ns, waited_for_long_ns / waited_ns) < 0;
}
