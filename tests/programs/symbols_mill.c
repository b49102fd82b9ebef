/* Burns CPU in an inlined function, and allocates known amounts. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;
static void *volatile kept[64];

static inline __attribute__((always_inline)) void grind(void) {
    for (unsigned long i = 0; i < 5000000; i++)
        sink = sink * 31 + i;
}

static __attribute__((noinline)) void turn_wheel(void) {
    while (clock() < CLOCKS_PER_SEC / 4)
        grind();
}

static __attribute__((noinline)) void fill_sacks(void) {
    for (int i = 0; i < 64; i++)
        kept[i] = malloc(4096);
}

static __attribute__((noinline)) void empty_sacks(void) {
    for (int i = 0; i < 24; i++)
        free(kept[i]);
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1)
        turn_wheel();
    fill_sacks();
    empty_sacks();
    return 0;
}
