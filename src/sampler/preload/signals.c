/* Keeps the tick signal working in a host that resets, blocks or waits for every signal. */
#include <sys/signalfd.h>
#include <unistd.h>

#include "sampler/preload/preload.h"
#include "sampler/ticks/ticks.h"

const sigset_t *pk_preload_without_tick(const sigset_t *set, sigset_t *copy) {
    if (!set || !pk_ticks_installed() || !sigismember(set, PK_TICK_SIGNAL))
        return set;
    *copy = *set;
    sigdelset(copy, PK_TICK_SIGNAL);
    return copy;
}

static int set_action(int signo, const struct sigaction *action, struct sigaction *old) {
    if (signo != PK_TICK_SIGNAL || !pk_ticks_installed())
        return PK_NEXT(sigaction)(signo, action, old);
    struct sigaction previous = pk_ticks_host_action;
    /* A child of vfork shares this memory, and must not change its parent's action. */
    if (action && getpid() == pk_session.pid)
        pk_ticks_host_action = *action;
    if (old)
        *old = previous;
    return 0;
}

PK_EXPORT int sigaction(int sig, const struct sigaction *act, struct sigaction *oact) {
    return set_action(sig, act, oact);
}

static sighandler_t set_handler(int signo, sighandler_t handler, sighandler_t (*next)(int, sighandler_t)) {
    if (signo != PK_TICK_SIGNAL || !pk_ticks_installed())
        return next(signo, handler);
    struct sigaction old;
    set_action(signo, &(struct sigaction){.sa_handler = handler}, &old);
    return old.sa_handler;
}

PK_EXPORT sighandler_t signal(int sig, sighandler_t handler) {
    return set_handler(sig, handler, PK_NEXT(signal));
}

/* What `signal` means to a program built with -std=c11. */
PK_EXPORT sighandler_t __sysv_signal(int sig, sighandler_t handler) {
    return set_handler(sig, handler, PK_NEXT(__sysv_signal));
}

PK_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *oset) {
    sigset_t copy;
    return PK_NEXT(sigprocmask)(how, pk_preload_without_tick(set, &copy), oset);
}

PK_EXPORT int pthread_sigmask(int how, const sigset_t *newmask, sigset_t *oldmask) {
    sigset_t copy;
    return PK_NEXT(pthread_sigmask)(how, pk_preload_without_tick(newmask, &copy), oldmask);
}

PK_EXPORT int sigwait(const sigset_t *set, int *sig) {
    sigset_t copy;
    return PK_NEXT(sigwait)(pk_preload_without_tick(set, &copy), sig);
}

PK_EXPORT int signalfd(int fd, const sigset_t *mask, int flags) {
    sigset_t copy;
    return PK_NEXT(signalfd)(fd, pk_preload_without_tick(mask, &copy), flags);
}
