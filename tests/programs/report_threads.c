/* Two processes. In the first, two threads fight for a lock while a third sleeps; the second computes. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT static __attribute__((noinline))

enum { ROUNDS = 15, HOLD_NS = 10000000, TABLE_BYTES = 24 << 20 };

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static char *volatile table;
static volatile unsigned counter;

static long long cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

KEPT void compute(long long ns) {
    for (long long end = cpu_ns() + ns; cpu_ns() < end;)
        for (int i = 0; i < 50000; i++)
            counter++;
}

KEPT void *post(void *name) {
    pthread_setname_np(pthread_self(), name);
    for (int i = 0; i < ROUNDS; i++) {
        pthread_mutex_lock(&ledger_lock);
        compute(HOLD_NS);
        pthread_mutex_unlock(&ledger_lock);
        usleep(1000);
    }
    return NULL;
}

KEPT void *doze(void *name) {
    pthread_setname_np(pthread_self(), name);
    usleep(300000);
    return NULL;
}

KEPT void fill_table(void) {
    table = malloc(TABLE_BYTES);
    if (table)
        memset(table, 1, TABLE_BYTES);
}

int main(void) {
    if (!fork()) {
        compute((long long)ROUNDS * HOLD_NS);
        return 0;
    }
    pthread_t threads[3];
    if (pthread_create(&threads[0], NULL, post, "teller-1") || pthread_create(&threads[1], NULL, post, "teller-2") ||
        pthread_create(&threads[2], NULL, doze, "dozer"))
        return 1;
    usleep(100000);
    fill_table();
    if (mmap(NULL, TABLE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        return 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    free(table);
    usleep(100000);
    return wait(NULL) < 0;
}
