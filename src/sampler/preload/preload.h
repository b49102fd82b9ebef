/* What the files of libprofkit-preload share. */
#ifndef PK_SAMPLER_PRELOAD_H
#define PK_SAMPLER_PRELOAD_H

#include <dlfcn.h>
#include <signal.h>

#include "sampler/preload/allocator.h"

/* Joins or starts the recording, the first time. Other libraries' constructors run before ours and allocate, so every
 * wrapper calls this. False until that is done. */
bool pk_preload_ready(void);

struct pk_next {
    const char *name;
    void *_Atomic address;
};

static inline void *pk_next_address(struct pk_next *next) {
    if (PK_UNLIKELY(!pk_peek(&next->address)))
        pk_poke(&next->address, dlsym(RTLD_NEXT, next->name));
    return pk_peek(&next->address);
}

/* The definition of `name` that this library hides. The linker gathers every use, so that the constructor can look
 * them all up: later, dlsym could run in a signal handler, or wait for a thread that is inside dlopen. */
#define PK_NEXT(name)                                                                                                  \
    __extension__({                                                                                                    \
        __attribute__((section("pk_next"), used)) static struct pk_next next = {#name, NULL};                          \
        (__typeof__(&(name)))pk_next_address(&next);                                                                   \
    })

/* Looks them all up now. */
void pk_preload_find_next(void);

/* `set`, or `copy` filled with it less the tick signal. */
const sigset_t *pk_preload_without_tick(const sigset_t *set, sigset_t *copy);

#endif
