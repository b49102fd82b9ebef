/* Twelve rounds that each keep a block, burn CPU, and report ten counters and a mark. */
#include <profkit/profkit.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 12, COUNTERS = 10, BLOCK_BYTES = 1 << 20 };

static void *volatile kept[ROUNDS];

static __attribute__((noinline)) void spin(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 40; clock() < end;) {
    }
}

int main(void) {
    profkit_mark("start <up>");
    for (int round = 0; round < ROUNDS; round++) {
        kept[round] = malloc(BLOCK_BYTES);
        spin();
        for (int counter = 0; counter < COUNTERS; counter++) {
            char name[32];
            snprintf(name, sizeof name, "counter %d", counter);
            profkit_counter(name, (int64_t)(round + 1) * (counter + 1));
        }
        profkit_mark("round");
    }
    return 0;
}
