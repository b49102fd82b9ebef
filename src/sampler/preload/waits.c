/* The kernel never restarts these calls after a signal handler, so a wall-clock tick would end them early. The
 * wrappers go back to waiting when a tick was the only cause. */
#undef _FORTIFY_SOURCE /* which defines poll and ppoll inline */
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <unistd.h>

#include "sampler/preload/preload.h"
#include "sampler/ticks/ticks.h"

enum { NS_PER_MS = 1000 * 1000 };

/* Whether the call that has just returned should be made again. */
static bool broken_by_tick(bool interrupted) {
    bool again = interrupted && pk_ticks_broke_call;
    pk_ticks_broke_call = false;
    return again;
}

/* Evaluates `call`, which returns -1 and sets errno, until it ends for another reason than a tick. */
#define RESUMING(call)                                                                                                 \
    __extension__({                                                                                                    \
        int saved_errno = errno, result;                                                                               \
        pk_ticks_broke_call = false;                                                                                   \
        while (result = (call), broken_by_tick(result == -1 && errno == EINTR))                                        \
            errno = saved_errno;                                                                                       \
        result;                                                                                                        \
    })

/* A timeout that shrinks from one attempt to the next. The first attempt gets it as it was given. */
struct timeout {
    uint64_t start_ns;
    struct timespec left;
};

static uint64_t elapsed_ns(struct timeout *timeout) {
    uint64_t now_ns = pk_ticks_installed() ? pk_os_clock_ns(CLOCK_MONOTONIC) : 0;
    if (!timeout->start_ns)
        timeout->start_ns = now_ns;
    return now_ns - timeout->start_ns;
}

static int ms_left(struct timeout *timeout, int given_ms) {
    if (given_ms <= 0)
        return given_ms;
    uint64_t gone_ms = elapsed_ns(timeout) / NS_PER_MS;
    return gone_ms < (uint64_t)given_ms ? given_ms - (int)gone_ms : 0;
}

static const struct timespec *time_left(struct timeout *timeout, const struct timespec *given) {
    uint64_t gone_ns = given ? elapsed_ns(timeout) : 0;
    if (!gone_ns || given->tv_sec > UINT32_MAX)
        return given;
    uint64_t given_ns = (uint64_t)given->tv_sec * PK_NS_PER_S + (uint64_t)given->tv_nsec;
    timeout->left = pk_os_timespec(given_ns > gone_ns ? given_ns - gone_ns : 0);
    return &timeout->left;
}

static int sleep_on(clockid_t clock, int flags, const struct timespec *request, struct timespec *remaining) {
    struct timespec left;
    int error;
    pk_ticks_broke_call = false;
    while (error = PK_NEXT(clock_nanosleep)(clock, flags, request, &left), broken_by_tick(error == EINTR))
        request = flags & TIMER_ABSTIME ? request : &left;
    if (error == EINTR && remaining && !(flags & TIMER_ABSTIME))
        *remaining = left;
    return error;
}

static int sleep_for(const struct timespec *request, struct timespec *remaining) {
    int error = sleep_on(CLOCK_REALTIME, 0, request, remaining);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

PK_EXPORT int clock_nanosleep(clockid_t clock_id, int flags, const struct timespec *req, struct timespec *rem) {
    return sleep_on(clock_id, flags, req, rem);
}

PK_EXPORT int nanosleep(const struct timespec *requested_time, struct timespec *remaining) {
    return sleep_for(requested_time, remaining);
}

PK_EXPORT int usleep(useconds_t useconds) {
    struct timespec request = pk_os_timespec((uint64_t)useconds * 1000);
    return sleep_for(&request, NULL);
}

PK_EXPORT unsigned sleep(unsigned seconds) {
    struct timespec left = {.tv_sec = seconds};
    return sleep_for(&left, &left) ? (unsigned)left.tv_sec : 0;
}

PK_EXPORT int poll(struct pollfd *fds, nfds_t nfds, int timeout) {
    struct timeout clock = {0};
    return RESUMING(PK_NEXT(poll)(fds, nfds, ms_left(&clock, timeout)));
}

/* What `poll` means to a program built with _FORTIFY_SOURCE. */
PK_EXPORT int __poll_chk(struct pollfd *fds, nfds_t nfds, int timeout, size_t fds_bytes);
int __poll_chk(struct pollfd *fds, nfds_t nfds, int timeout, size_t fds_bytes) {
    struct timeout clock = {0};
    return RESUMING(PK_NEXT(__poll_chk)(fds, nfds, ms_left(&clock, timeout), fds_bytes));
}

PK_EXPORT int ppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout, const sigset_t *ss) {
    struct timeout clock = {0};
    return RESUMING(PK_NEXT(ppoll)(fds, nfds, time_left(&clock, timeout), ss));
}

/* Linux updates the timeout, and leaves the sets alone on EINTR. */
PK_EXPORT int select(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds, struct timeval *timeout) {
    return RESUMING(PK_NEXT(select)(nfds, readfds, writefds, exceptfds, timeout));
}

PK_EXPORT int pselect(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds, const struct timespec *timeout,
                      const sigset_t *sigmask) {
    struct timeout clock = {0};
    return RESUMING(PK_NEXT(pselect)(nfds, readfds, writefds, exceptfds, time_left(&clock, timeout), sigmask));
}

PK_EXPORT int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout) {
    struct timeout clock = {0};
    return RESUMING(PK_NEXT(epoll_wait)(epfd, events, maxevents, ms_left(&clock, timeout)));
}

PK_EXPORT int epoll_pwait(int epfd, struct epoll_event *events, int maxevents, int timeout, const sigset_t *ss) {
    struct timeout clock = {0};
    return RESUMING(PK_NEXT(epoll_pwait)(epfd, events, maxevents, ms_left(&clock, timeout), ss));
}

PK_EXPORT int sem_timedwait(sem_t *sem, const struct timespec *abstime) {
    return RESUMING(PK_NEXT(sem_timedwait)(sem, abstime));
}

PK_EXPORT int sem_clockwait(sem_t *sem, clockid_t clock, const struct timespec *abstime) {
    return RESUMING(PK_NEXT(sem_clockwait)(sem, clock, abstime));
}

static int wait_for_signal(const sigset_t *set, siginfo_t *info, const struct timespec *timeout) {
    struct timeout clock = {0};
    sigset_t copy;
    set = pk_preload_without_tick(set, &copy);
    return RESUMING(PK_NEXT(sigtimedwait)(set, info, time_left(&clock, timeout)));
}

PK_EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout) {
    return wait_for_signal(set, info, timeout);
}

PK_EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *info) {
    return wait_for_signal(set, info, NULL);
}

/* These two wait for nothing but a signal, so one that came just before going back would leave them waiting for ever.
 * Ticks are held off instead, and the first one afterwards brings the time along. */
PK_EXPORT int sigsuspend(const sigset_t *set) {
    sigset_t mask = *set;
    if (pk_ticks_installed())
        sigaddset(&mask, PK_TICK_SIGNAL);
    return PK_NEXT(sigsuspend)(&mask);
}

PK_EXPORT int pause(void) {
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    return sigsuspend(&mask);
}
