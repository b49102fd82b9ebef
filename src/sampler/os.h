/* What the sampler needs of the kernel. All of it is safe in a signal handler, except the lock, and none of it is a
 * cancellation point or can be interposed, which is why it makes raw system calls. It may change `errno`. */
#ifndef PK_SAMPLER_OS_H
#define PK_SAMPLER_OS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define PK_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define PK_EXPORT __attribute__((visibility("default")))
#define PK_READS_ANY_STACK __attribute__((no_sanitize("address", "thread")))
/* Exact mode's events pass through many small functions. The first of these makes them one, but for those that have the
 * second. */
#define PK_IN_ONE_PIECE __attribute__((flatten))
#define PK_OUT_OF_LINE __attribute__((noinline))
#define PK_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PK_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PK_NS_PER_S UINT64_C(1000000000)

/* Relaxed accesses, for values that order nothing. */
#define pk_peek(atomic) atomic_load_explicit(atomic, memory_order_relaxed)
#define pk_poke(atomic, value) atomic_store_explicit(atomic, value, memory_order_relaxed)

static inline uint64_t pk_os_clock_ns(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * PK_NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline struct timespec pk_os_timespec(uint64_t ns) {
    return (struct timespec){.tv_sec = (time_t)(ns / PK_NS_PER_S), .tv_nsec = (long)(ns % PK_NS_PER_S)};
}

/* Where to ask for a mapping of the sampler's own, so that it is not taken for the program's. */
void *pk_os_own_address(size_t bytes);

/* Zeroed pages, which cost nothing until they are touched. NULL on failure. */
void *pk_os_map(size_t bytes);
void pk_os_unmap(void *pages, size_t bytes);
bool pk_os_readable(uintptr_t address);

int pk_os_open(const char *path, int flags);
void pk_os_close(int fd);

/* Reads the start of a small file and ends it with a NUL. Returns its length, or 0. */
size_t pk_os_read_file(const char *path, char *text, size_t capacity);

/* Reads a number in base 10 or 16 and moves `*text` past it. */
uint64_t pk_os_parse(const char **text, unsigned base);

/* A descriptor kept at a high number, out of the host's way. The host may still close it or reuse the number, so it
 * is checked before each use and the file opened again if need be. */
struct pk_kept_file {
    const char *path;
    int flags;
    _Atomic int fd; /* 0 for none */
    dev_t device;
    ino_t inode;
};

/* Takes over `fd`. `path` is not copied. */
void pk_os_keep(struct pk_kept_file *file, int fd, const char *path, int flags);

/* The descriptor, or -1 with `errno` set. */
int pk_os_kept_fd(struct pk_kept_file *file);
void pk_os_kept_close(struct pk_kept_file *file);

/* Spins at first, then yields, then sleeps. `attempt` counts from 0. */
void pk_os_back_off(unsigned attempt);

/* Held for a few instructions. Zero is unlocked, so a forked child can reset it. */
typedef _Atomic bool pk_lock;

static inline void pk_lock_acquire(pk_lock *lock) {
    for (unsigned attempt = 0; PK_UNLIKELY(atomic_exchange_explicit(lock, true, memory_order_acquire)); attempt++)
        pk_os_back_off(attempt);
}

static inline void pk_lock_release(pk_lock *lock) {
    atomic_store_explicit(lock, false, memory_order_release);
}

/* A hash of bytes, quickest for whole words. */
uint64_t pk_hash(const void *bytes, size_t length);

#endif
