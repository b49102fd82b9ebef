/* Built twice with different names, so that two libraries have the same layout. */
#include "scenario.h"

#ifndef NAME
#define NAME plugin_a
#endif

void NAME(void);
void NAME(void) {
    free(use(malloc(4321)));
}

KEPT static void *naps(void *unused) {
    nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
    free(use(malloc(1)));
    return unused;
}

/* When the program links it, this runs before the sampler's constructor. */
__attribute__((constructor)) static void during_startup(void) {
    free(use(malloc(777)));
#ifdef WAITS_FOR_THREAD /* while dlopen holds the loader's lock */
    run_threads(1, naps);
#endif
}
