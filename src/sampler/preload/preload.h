/* What the files of libprofkit-preload share. */
#ifndef PK_SAMPLER_PRELOAD_H
#define PK_SAMPLER_PRELOAD_H

#include <dlfcn.h>
#include <signal.h>

#include "sampler/preload/allocator.h"

/* Joins or starts the recording, the first time. Other libraries' constructors run before ours and allocate, so every
 * wrapper calls this. False until that is done. */
bool pk_preload_ready(void);

/* Aligned to its size, so that the compiler leaves no gaps in their section. */
struct __attribute__((aligned(32))) pk_next {
    const char *name;
    void *_Atomic address;
    const char *version; /* or NULL */
};

static inline void *pk_next_address(struct pk_next *next) {
    if (PK_UNLIKELY(!pk_peek(&next->address)))
        pk_poke(&next->address,
                next->version ? dlvsym(RTLD_NEXT, next->name, next->version) : dlsym(RTLD_NEXT, next->name));
    return pk_peek(&next->address);
}

/* The definition of `name` that this library hides. The linker gathers every use, so that the constructor can look
 * them all up: later, dlsym could run in a signal handler, or wait for a thread that is inside dlopen. */
#define PK_NEXT(name) PK_NEXT_AT(name, NULL)

/* For a function of which libc has several, since before glibc 2.36 dlsym finds the oldest. */
#define PK_NEXT_AT(name, version)                                                                                      \
    __extension__({                                                                                                    \
        __attribute__((section("pk_next"), used)) static struct pk_next next = {#name, NULL, version};                 \
        (__typeof__(&(name)))pk_next_address(&next);                                                                   \
    })

/* Looks them all up now. */
void pk_preload_find_next(void);

/* Comes before the program starts a thread. May change `errno`. */
void pk_preload_expect_thread(void);

/* Gives the calling thread its timer, and notes the function that it is about to run. */
void pk_preload_begin_thread(uintptr_t routine, struct pk_site site);

/* Reaches also those who ask libc itself for pthread_create: by `dlsym`, or as a plugin with RTLD_DEEPBIND. */
void pk_preload_divert_threads(void);

/* Puts wrappers in the place of libc's locks, for good. */
void pk_locks_watch(void);

/* The program has set a seccomp filter, which may kill it for a call of ours. */
extern _Atomic bool pk_preload_is_sandboxed;

/* Does the system call rt_sigaction for the host and returns true, if it concerns the tick signal. */
bool pk_preload_raw_sigaction(long signo, const void *wanted, void *old, long mask_bytes);

#endif
