/* Built twice with different names, so that two libraries have the same layout. */
#include "scenario.h"

#ifndef NAME
#define NAME plugin_a
#endif

void NAME(void);
void NAME(void) {
    free(use(malloc(4321)));
}

/* When the program links it, this runs before the sampler's constructor. */
__attribute__((constructor)) static void during_startup(void) {
    free(use(malloc(777)));
}
