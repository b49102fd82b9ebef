/* diff_app BLOCKS MILLISECONDS: allocates BLOCKS blocks of 1000 bytes, and spins for so much CPU time. Each run adds a
 * line to log.txt with BLOCKS, the number of cores it may use, its core, and the number of bytes of its input. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void *volatile kept;
static volatile unsigned counter;

static __attribute__((noinline)) void fill_cache(long blocks) {
    for (long i = 0; i < blocks; i++) {
        kept = malloc(1000);
        free(kept);
    }
}

/* By the clock, so that the truth is the same on a busy machine. */
static __attribute__((noinline)) void spin(long milliseconds) {
    while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
        for (int i = 0; i < 100000; i++)
            counter++;
}

int main(int argc, char **argv) {
    cpu_set_t cores;
    if (argc != 3 || sched_getaffinity(0, sizeof cores, &cores) != 0)
        return 2;
    long input_bytes = 0;
    while (getchar() != EOF)
        input_bytes++;
    fill_cache(strtol(argv[1], NULL, 10));
    spin(strtol(argv[2], NULL, 10));
    puts("this is the program's own output");
    FILE *log = fopen("log.txt", "a");
    if (!log)
        return 2;
    fprintf(log, "%s %d %d %ld\n", argv[1], CPU_COUNT(&cores), sched_getcpu(), input_bytes);
    return fclose(log) != 0;
}
