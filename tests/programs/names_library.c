/* An exported function that spends its time in a static one, whose name STONE gives. */
#include <time.h>

#ifndef STONE
#define STONE old_stone
#endif

void grind_flour(long until);

char recipe[] = "the host's private data";
static volatile unsigned long sink;

static __attribute__((noinline)) void STONE(void) {
    for (unsigned long i = 0; i < 3000000; i++)
        sink = sink * 31 + i;
}

void grind_flour(long until) {
    while (clock() < until)
        STONE();
}
