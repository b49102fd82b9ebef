/* Usage: names_host ACTION LIBRARY [SUCCESSOR]. Computes in a library whose file goes away, or reads the clock. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int read_clock(void) {
    struct timespec now;
    while (clock() < CLOCKS_PER_SEC / 2)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    return 0;
}

int main(int argc, char **argv) {
    if (argc < 3)
        return read_clock();
    void *library = dlopen(argv[2], RTLD_NOW);
    void (*grind_flour)(long until) = library ? (void (*)(long))dlsym(library, "grind_flour") : NULL;
    if (!grind_flour || (strcmp(argv[1], "delete") == 0 && unlink(argv[2]) != 0))
        return 1;
    grind_flour(CLOCKS_PER_SEC / 2);
    if (strcmp(argv[1], "replace") == 0 && rename(argv[3], argv[2]) != 0)
        return 1;
    grind_flour(CLOCKS_PER_SEC * 3 / 5);
    return 0;
}
