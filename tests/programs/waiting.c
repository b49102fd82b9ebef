/* Threads that wait in known ways. The scenarios on locks print what the waiter has timed, in nanoseconds by holder. */
#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

static pthread_mutex_t ledger_mutex = PTHREAD_MUTEX_INITIALIZER, queue_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t ready;
static int ends[2];
static _Atomic int finished;

static KEPT void on_lock(void) {
    pthread_mutex_lock(&ledger_mutex);
    CHECK(pthread_mutex_unlock(&ledger_mutex) == 0);
}

static KEPT void on_condition(void) {
    pthread_mutex_lock(&queue_mutex);
    while (!finished)
        pthread_cond_wait(&queue_filled, &queue_mutex);
    pthread_mutex_unlock(&queue_mutex);
}

static KEPT void on_sleep(void) {
    CHECK(usleep(800000) == 0);
}

static KEPT void on_read(void) {
    char byte;
    CHECK(read(ends[0], &byte, 1) == 1);
}

static KEPT void on_poll(void) {
    CHECK(poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, -1) == 1);
}

static pid_t child;

static KEPT void on_child(void) {
    CHECK(waitpid(child, NULL, 0) == child);
}

static KEPT void on_cpu(void) {
    while (!finished)
        continue;
}

static void *wait_in_a_way(void *number) {
    static const struct scenario ways[] = {SCENARIO(on_lock), SCENARIO(on_condition), SCENARIO(on_sleep),
                                           SCENARIO(on_read), SCENARIO(on_poll),      SCENARIO(on_child),
                                           SCENARIO(on_cpu)};
    pthread_barrier_wait(&ready);
    double start = seconds(CLOCK_MONOTONIC);
    ways[(size_t)number].run();
    printf("%s %.0f\n", ways[(size_t)number].name, (seconds(CLOCK_MONOTONIC) - start) * 1e9);
    return NULL;
}

static KEPT void every_way(void) {
    enum { WAYS = 7 };
    pthread_t threads[WAYS];
    CHECK(pipe(ends) == 0 && pthread_barrier_init(&ready, NULL, WAYS + 1) == 0);
    if (!(child = fork())) {
        on_poll();
        _exit(0);
    }
    pthread_mutex_lock(&ledger_mutex);
    for (size_t i = 0; i < WAYS; i++)
        CHECK(pthread_create(&threads[i], NULL, wait_in_a_way, (void *)i) == 0);
    pthread_barrier_wait(&ready);
    usleep(800000);
    pthread_mutex_lock(&queue_mutex);
    finished = 1;
    pthread_cond_signal(&queue_filled);
    pthread_mutex_unlock(&queue_mutex);
    pthread_mutex_unlock(&ledger_mutex);
    CHECK(write(ends[1], "ab", 2) == 2);
    for (size_t i = 0; i < WAYS; i++)
        pthread_join(threads[i], NULL);
}

enum kind { MUTEX, READERS, WRITERS, SPIN, TIMED };
static enum kind kind;
static pthread_mutex_t *mutex = &ledger_mutex;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t counter_lock;
static sem_t held, waiting, passed;

static inline __attribute__((always_inline)) void take(int is_holder) {
    CHECK((kind == SPIN                       ? pthread_spin_lock(&counter_lock)
           : kind == MUTEX || kind == TIMED   ? pthread_mutex_lock(mutex)
           : (kind == READERS) == !!is_holder ? pthread_rwlock_rdlock(&index_lock)
                                              : pthread_rwlock_wrlock(&index_lock)) == 0);
}

static inline __attribute__((always_inline)) int let_go(void) {
    return kind == SPIN                     ? pthread_spin_unlock(&counter_lock)
           : kind == MUTEX || kind == TIMED ? pthread_mutex_unlock(mutex)
                                            : pthread_rwlock_unlock(&index_lock);
}

static KEPT void keep_waiting(unsigned microseconds) {
    sem_post(&held);
    sem_wait(&waiting);
    usleep(microseconds);
}

static KEPT void slow_holder(void) {
    take(1);
    keep_waiting(45000);
    CHECK(let_go() == 0);
}

/* It ends with a jump to the unlock, and so is no longer on the stack there. */
static KEPT int quick_holder(void) {
    take(1);
    keep_waiting(15000);
    return let_go();
}

enum { ROUNDS = 20 };

static KEPT void *waiter(void *unused) {
    double waited[2] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        struct timespec until;
        sem_wait(&held);
        if (kind != TIMED)
            sem_post(&waiting);
        clock_gettime(CLOCK_MONOTONIC, &until);
        double start = seconds(CLOCK_MONOTONIC);
        until.tv_nsec += 30000000;
        until = (struct timespec){until.tv_sec + until.tv_nsec / 1000000000, until.tv_nsec % 1000000000};
        if (kind == TIMED)
            CHECK(pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, &until) == ETIMEDOUT);
        else
            take(0);
        waited[round % 2] += seconds(CLOCK_MONOTONIC) - start;
        CHECK((kind == TIMED ? sem_post(&waiting) : let_go()) == 0);
        sem_post(&passed);
    }
    printf("slow_holder %.0f\nquick_holder %.0f\n", waited[0] * 1e9, waited[1] * 1e9);
    return unused;
}

static KEPT void open_account(void) {
    pthread_mutexattr_t robust;
    CHECK(pthread_mutexattr_init(&robust) == 0 && pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST) == 0);
    CHECK((mutex = malloc(sizeof(pthread_mutex_t))) && pthread_mutex_init(mutex, &robust) == 0);
    CHECK(pthread_mutex_lock(mutex) == 0 && pthread_mutex_unlock(mutex) == 0);
}

static KEPT void contended(void) {
    static const char *const names[] = {"mutex", "readers", "writers", "spin", "timed"};
    for (enum kind each = MUTEX; each <= TIMED; each++)
        kind = strcmp(arguments[0], names[each]) == 0 ? each : kind;
    if (strcmp(arguments[0], "robust") == 0)
        open_account();
    pthread_t thread;
    CHECK(!sem_init(&held, 0, 0) && !sem_init(&waiting, 0, 0) && !sem_init(&passed, 0, 0));
    CHECK(pthread_spin_init(&counter_lock, 0) == 0 && pthread_create(&thread, NULL, waiter, NULL) == 0);
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 2)
            CHECK(quick_holder() == 0);
        else
            slow_holder();
        sem_wait(&passed);
    }
    pthread_join(thread, NULL);
}

static KEPT void *stuck(void *unused) {
    sem_post(&waiting);
    on_lock();
    return unused;
}

static KEPT void deadlock(void) {
    pthread_t thread;
    CHECK(sem_init(&waiting, 0, 0) == 0 && pthread_mutex_lock(&ledger_mutex) == 0);
    CHECK(pthread_create(&thread, NULL, stuck, NULL) == 0 && sem_wait(&waiting) == 0);
    usleep(500000);
    kill(getpid(), SIGKILL);
}

SCENARIOS(SCENARIO(deadlock), SCENARIO(every_way), SCENARIO(contended))
