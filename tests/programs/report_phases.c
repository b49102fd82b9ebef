/* A heap with phases and a second thread: it loads, spikes, churns, and leaks a little. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define KEPT static __attribute__((noinline))

enum { BLOCKS = 40, PAUSE_US = 1000 };

static void *volatile blocks[3][BLOCKS];
static volatile unsigned counter;

KEPT void work(void) {
    for (int i = 0; i < 1000000; i++)
        counter++;
    usleep(PAUSE_US);
}

KEPT void load(void) {
    for (size_t i = 0; i < BLOCKS; i++) {
        blocks[0][i] = malloc(1000 + 100 * i);
        work();
    }
}

KEPT void spike(void) {
    void *volatile block = malloc(5000000);
    free(block);
}

KEPT void *churn(void *unused) {
    for (size_t i = 0; i < BLOCKS; i++) {
        blocks[1][i] = malloc((size_t)24 << i % 8);
        work();
        free(blocks[1][i]);
    }
    return unused;
}

KEPT void leak(void) {
    for (size_t i = 0; i < BLOCKS; i++) {
        free(blocks[0][i]);
        blocks[2][i] = malloc(64);
        work();
    }
}

int main(void) {
    pthread_t thread;
    load();
    spike();
    if (pthread_create(&thread, NULL, churn, NULL) || pthread_join(thread, NULL))
        return 1;
    leak();
    return 0;
}
