/* --locks. Without it, nothing here is in the way of a call: libc's functions are rebound, and not exported.
 *
 * Time is sampled at the multiples of PKP_LOCK_PERIOD_NS, the points. A wait is written if it passes one. A release is
 * written if the lock has waiters and none was written since the last point. The importer gives each point of a wait
 * to the next release, whose thread held the lock then. */
#include <errno.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>

#include "sampler/preload/preload.h"
#include "sampler/preload/rebind.h"
#include "sampler/stacks/modules.h"
#include "sampler/thread.h"

enum {
    SLOT_BITS = 14,
    REMEMBERED = 4,
    GAVE_UP = 1 << 30,       /* in `waiters`: one has left, whose holder is still to be named */
    MUTEX_IS_SPECIAL = 0x70, /* in glibc's `__kind`: robust, or with a protocol for priorities */
};

/* Locks that share a slot cause some needless records, and no wrong ones. */
struct slot {
    _Atomic uintptr_t first; /* the lock whose first taking was written */
    _Atomic uint32_t waiters;
    _Atomic uint32_t released; /* a hash of the lock and the point of the last release that was written */
};

static struct slot *slots;

/* Where this thread took the locks that it holds, as far as they fit. */
static PK_THREAD_LOCAL struct taking { uintptr_t lock, pc, sp, fp; } takings[REMEMBERED];

static inline size_t index_of(uintptr_t lock) {
    return lock * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);
}

static uint64_t last_point(void) {
    return (pk_os_clock_ns(CLOCK_MONOTONIC) - pk_session.file.header->start_ns) / PKP_LOCK_PERIOD_NS;
}

/* NULL if nothing is to be written. */
static struct pk_thread *begin(void) {
    struct pk_thread *thread = pk_thread_enter();
    if (thread && pk_thread_begin_sample(thread))
        return thread;
    pk_thread_leave(thread);
    return NULL;
}

static void write_lock(struct pk_thread *thread, uintptr_t lock, uint32_t stack) {
    const struct pk_module *module = pk_module_at(lock);
    uint32_t module_id = module ? pk_stack_module_id(&thread->stream, module) : 0;
    pk_stream_write(&thread->stream, PKP_LOCK, PK_NUMBERS(lock, stack, module_id, module ? lock - module->start : 0));
}

static __attribute__((noinline, cold)) void note_first_taking(uintptr_t lock, const struct taking *at) {
    int saved_errno = errno;
    uintptr_t none = 0;
    if (pk_peek(&pk_session.file.header->control) & PKP_PAUSED)
        return;
    struct pk_thread *thread = begin();
    if (atomic_compare_exchange_strong(&slots[index_of(lock)].first, &none, thread ? lock : UINTPTR_MAX) && thread)
        write_lock(thread, lock, pk_thread_stack_id(thread, &(struct pk_site){at->pc, at->sp, at->fp, false}));
    pk_thread_leave(thread);
    errno = saved_errno;
}

static inline __attribute__((always_inline)) void note_taking(uintptr_t lock, struct pk_site site) {
    size_t index = index_of(lock);
    struct taking *taking = &takings[index % REMEMBERED];
    *taking = (struct taking){lock, site.pc, site.sp, site.fp};
    if (PK_UNLIKELY(!pk_peek(&slots[index].first)))
        note_first_taking(lock, taking);
}

struct wait {
    uint64_t point; /* the last one before it */
    bool announced;
};

static uint32_t waiters_stack(struct pk_thread *thread, uintptr_t lock, const struct pk_site *site) {
    uint32_t stack = pk_thread_stack_id(thread, site);
    if (pk_peek(&slots[index_of(lock)].first) != lock)
        write_lock(thread, lock, stack);
    return stack;
}

/* A wait may never end, so its beginning is written too, unless the thread has written one a moment ago. */
static PK_OUT_OF_LINE struct wait begin_wait(uintptr_t lock, struct pk_site site) {
    static PK_THREAD_LOCAL uint64_t announced_point;
    int saved_errno = errno;
    slots[index_of(lock)].waiters++;
    uint64_t point = last_point();
    struct pk_thread *thread = point != announced_point ? begin() : NULL;
    if (thread) {
        announced_point = point;
        pk_stream_write(&thread->stream, PKP_LOCK_BEGIN,
                        PK_NUMBERS(lock, waiters_stack(thread, lock, &site), point + 1));
    }
    pk_thread_leave(thread);
    errno = saved_errno;
    return (struct wait){point, thread};
}

static PK_OUT_OF_LINE int end_wait(uintptr_t lock, struct wait wait, int result, struct pk_site site) {
    int saved_errno = errno;
    struct slot *slot = &slots[index_of(lock)];
    uint64_t points = !result || result == ETIMEDOUT || result == EOWNERDEAD ? last_point() - wait.point : 0;
    uint64_t flags = result ? PKP_LOCK_NOT_RELEASED : 0;
    if (points && result == ETIMEDOUT)
        slot->waiters |= GAVE_UP;
    slot->waiters--;
    struct pk_thread *thread = wait.announced ? pk_thread_enter() : points ? begin() : NULL;
    if (thread && wait.announced && pk_thread_stamp(thread))
        pk_stream_write(&thread->stream, PKP_LOCK_END, PK_NUMBERS(points, flags));
    else if (thread && !wait.announced)
        pk_stream_write(&thread->stream, PKP_LOCK_WAIT,
                        PK_NUMBERS(lock, waiters_stack(thread, lock, &site), wait.point + 1, points, flags));
    pk_thread_leave(thread);
    errno = saved_errno;
    return result;
}

/* A function that ends by unlocking often jumps there, and is no longer on the stack. It is the one that took the lock
 * if that one's frame ended where the stack now begins. */
static uint32_t lost_frame_id(struct pk_thread *thread, uintptr_t lock, const struct pk_site *site) {
    const struct taking *at = &takings[index_of(lock) % REMEMBERED];
    uint64_t frame;
    uintptr_t cfa;
    if (at->lock != lock || at->sp >= site->sp ||
        !pk_unwind_with_cfas(&(struct pk_site){at->pc, at->sp, at->fp, false}, &frame, &cfa, 1) || cfa != site->sp)
        return 0;
    return pk_stack_id(thread->space, &thread->stream, &(struct pk_stack){&frame, sizeof frame, .depth = 1});
}

static PK_OUT_OF_LINE void write_release(uintptr_t lock, struct pk_site site) {
    struct slot *slot = &slots[index_of(lock)];
    uint64_t point = last_point();
    uint32_t released = (uint32_t)(lock * UINT64_C(0xd6e8feb86659fd93) >> 32) + (uint32_t)point;
    if (pk_peek(&slot->waiters) & GAVE_UP)
        slot->waiters &= ~(uint32_t)GAVE_UP;
    else if (pk_peek(&slot->released) == released)
        return;
    pk_poke(&slot->released, released);
    int saved_errno = errno;
    struct pk_thread *thread = begin();
    if (thread) {
        uint32_t stack = pk_thread_stack_id(thread, &site), lost = lost_frame_id(thread, lock, &site);
        pk_stream_write(&thread->stream, PKP_LOCK_RELEASE, PK_NUMBERS(lock, stack, point, lost));
    }
    pk_thread_leave(thread);
    errno = saved_errno;
}

// clang-format off
#define EACH_WRAPPED(X)                                                                                                \
    X(pthread_mutex_lock) X(pthread_mutex_timedlock) X(pthread_mutex_clocklock) X(pthread_mutex_unlock)                \
    X(pthread_rwlock_rdlock) X(pthread_rwlock_timedrdlock) X(pthread_rwlock_clockrdlock)                               \
    X(pthread_rwlock_wrlock) X(pthread_rwlock_timedwrlock) X(pthread_rwlock_clockwrlock) X(pthread_rwlock_unlock)      \
    X(pthread_spin_lock) X(pthread_spin_unlock)                                                                        \
    X(pthread_cond_wait) X(pthread_cond_timedwait) X(pthread_cond_clockwait)
#define EACH_TRIAL(X)                                                                                                  \
    X(pthread_mutex_trylock) X(pthread_rwlock_tryrdlock) X(pthread_rwlock_trywrlock) X(pthread_spin_trylock)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists of parameters
#define DECLARE_REAL(name) __typeof__(&name) name;
static struct { EACH_WRAPPED(DECLARE_REAL) EACH_TRIAL(DECLARE_REAL) } real;

enum trial { TAKEN, WILL_NOT_WAIT, MAY_WAIT };

/* Trying is slower than locking in a program of one thread, and has effects of its own on special mutexes. */
static inline enum trial try_mutex(pthread_mutex_t *mutex) {
    if (PK_LIKELY(!(mutex->__data.__kind & MUTEX_IS_SPECIAL)) && !__libc_single_threaded)
        return real.pthread_mutex_trylock(mutex) == 0 ? TAKEN : MAY_WAIT;
    if (PK_LIKELY(!__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED)))
        return WILL_NOT_WAIT;
    return pk_self.record && mutex->__data.__owner == pk_peek(&pk_self.record->tid) ? WILL_NOT_WAIT : MAY_WAIT;
}

#define TRY(function) (real.function(lock) == 0 ? TAKEN : MAY_WAIT)

/* libc refuses a bad deadline even for a lock that is free. */
static inline bool is_deadline(clockid_t clock, const struct timespec *deadline) {
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && deadline &&
           (uint64_t)deadline->tv_nsec < PK_NS_PER_S;
}

#define DEFINE_TAKER(name, parameters, arguments, attempt)                                                             \
    static int wrap_##name parameters {                                                                                \
        note_taking((uintptr_t)lock, PK_CALL_SITE());                                                                  \
        enum trial trial = attempt;                                                                                    \
        if (PK_LIKELY(trial != MAY_WAIT))                                                                              \
            return trial == TAKEN ? 0 : real.name arguments;                                                           \
        struct wait wait = begin_wait((uintptr_t)lock, PK_CALL_SITE());                                                \
        int result = real.name arguments;                                                                              \
        return end_wait((uintptr_t)lock, wait, result, PK_CALL_SITE());                                                \
    }

#define DEFINE_TAKERS(type, plain, timed, clocked, attempt)                                                            \
    DEFINE_TAKER(plain, (type * lock), (lock), attempt)                                                                \
    DEFINE_TAKER(timed, (type * lock, const struct timespec *deadline), (lock, deadline),                              \
                 is_deadline(CLOCK_REALTIME, deadline) ? attempt : WILL_NOT_WAIT)                                      \
    DEFINE_TAKER(clocked, (type * lock, clockid_t clock, const struct timespec *deadline), (lock, clock, deadline),    \
                 is_deadline(clock, deadline) ? attempt : WILL_NOT_WAIT)

#define DEFINE_RELEASER(name, parameters, arguments)                                                                   \
    static int wrap_##name parameters {                                                                                \
        if (PK_UNLIKELY(pk_peek(&slots[index_of((uintptr_t)lock)].waiters)))                                           \
            write_release((uintptr_t)lock, PK_CALL_SITE());                                                            \
        return real.name arguments;                                                                                    \
    }

DEFINE_TAKERS(pthread_mutex_t, pthread_mutex_lock, pthread_mutex_timedlock, pthread_mutex_clocklock, try_mutex(lock))
DEFINE_TAKERS(pthread_rwlock_t, pthread_rwlock_rdlock, pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock,
              TRY(pthread_rwlock_tryrdlock))
DEFINE_TAKERS(pthread_rwlock_t, pthread_rwlock_wrlock, pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock,
              TRY(pthread_rwlock_trywrlock))
DEFINE_TAKER(pthread_spin_lock, (pthread_spinlock_t * lock), (lock), TRY(pthread_spin_trylock))
DEFINE_RELEASER(pthread_mutex_unlock, (pthread_mutex_t * lock), (lock))
DEFINE_RELEASER(pthread_rwlock_unlock, (pthread_rwlock_t * lock), (lock))
DEFINE_RELEASER(pthread_spin_unlock, (pthread_spinlock_t * lock), (lock))

/* Waiting on a condition lets go of the mutex. Neither that wait nor taking the mutex back is contention. */
DEFINE_RELEASER(pthread_cond_wait, (pthread_cond_t * condition, pthread_mutex_t *lock), (condition, lock))
DEFINE_RELEASER(pthread_cond_timedwait,
                (pthread_cond_t * condition, pthread_mutex_t *lock, const struct timespec *deadline),
                (condition, lock, deadline))
DEFINE_RELEASER(pthread_cond_clockwait,
                (pthread_cond_t * condition, pthread_mutex_t *lock, clockid_t clock, const struct timespec *deadline),
                (condition, lock, clock, deadline))

/* By name, since libc's spin locks have one function for `init` and `unlock`. */
static void *choose(const char *name, void *bound, bool is_libcs) {
    (void)is_libcs;
#define CHOOSE(wrapped)                                                                                                \
    if (bound == (void *)real.wrapped && strcmp(name, #wrapped) == 0)                                                  \
        return (void *)wrap_##wrapped;
    EACH_WRAPPED(CHOOSE)
    return NULL;
}

void pk_locks_watch(void) {
    const struct link_map *libc = pk_rebind_module(gnu_get_libc_version());
    bool found = libc && (slots = pk_os_map(sizeof *slots << SLOT_BITS));
#define FIND(name) found = found && (real.name = (__typeof__(&name))pk_rebind_newest(libc, #name));
    EACH_WRAPPED(FIND) EACH_TRIAL(FIND);
    if (!found) {
        pk_session.file.header->lost_events++;
        return;
    }
    madvise(slots, sizeof *slots << SLOT_BITS, MADV_WIPEONFORK);
#define REBIND(name) pk_rebind_versions(libc, #name, (void *)real.name, (void *)wrap_##name);
    EACH_WRAPPED(REBIND)
    pk_rebind_references(libc, choose);
}
// NOLINTEND(bugprone-macro-parentheses)
