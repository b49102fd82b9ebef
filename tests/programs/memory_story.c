/* A heap whose figures are known by construction. It prints nothing, so libc allocates nothing.
 *
 *   hold_table    1,000,000 bytes, from the start until just before the exit
 *   leak_slowly   40 blocks of 5,000 bytes, one a round, never freed
 *   scratch       4,000 temporaries of 64 bytes
 *   spike         3,000,000 bytes for an instant in round 20, when 21 blocks have leaked: a peak of 4,105,000
 *
 * With an argument, it kills itself in place of freeing the table. */
#include <signal.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 40 };

static void *volatile table, *volatile leaked[ROUNDS], *volatile brief;

__attribute__((noinline)) static void hold_table(void) {
    table = malloc(1000000);
}

__attribute__((noinline)) static void leak_slowly(int round) {
    leaked[round] = malloc(5000);
}

__attribute__((noinline)) static void scratch(void) {
    brief = malloc(64);
    free(brief);
}

__attribute__((noinline)) static void spike(void) {
    brief = malloc(3000000);
    free(brief);
}

int main(int argc, char **argv) {
    (void)argv;
    hold_table();
    for (int round = 0; round < ROUNDS; round++) {
        leak_slowly(round);
        for (int i = 0; i < 100; i++)
            scratch();
        if (round == 20)
            spike();
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
    if (argc > 1)
        raise(SIGKILL);
    free(table);
    return 0;
}
