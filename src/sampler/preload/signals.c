/* Keeps the tick signal working, and out of the way, in a host that resets, blocks or waits for every signal, or has
 * signal stacks of its own. */
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/preload/preload.h"
#include "sampler/ticks/ticks.h"

/* The signals to whose `sa_mask` the tick was added. */
static _Atomic uint64_t shielded;

static const sigset_t *without_tick(const sigset_t *set, sigset_t *copy) {
    if (!set || !pk_ticks_installed() || !sigismember(set, PK_TICK_SIGNAL))
        return set;
    *copy = *set;
    sigdelset(copy, PK_TICK_SIGNAL);
    return copy;
}

/* A signal stack is made for one handler, and may have no room for a tick on top of it. */
static int set_action(int signo, const struct sigaction *action, struct sigaction *old) {
    if (!pk_preload_ready() || !pk_ticks_installed() || signo < 1 || signo >= _NSIG)
        return PK_NEXT(sigaction)(signo, action, old);
    if (signo == PK_TICK_SIGNAL) {
        pk_ticks_host_action(action, old);
        return 0;
    }
    uint64_t bit = UINT64_C(1) << (signo - 1);
    bool shields = action && action->sa_flags & SA_ONSTACK && !sigismember(&action->sa_mask, PK_TICK_SIGNAL);
    struct sigaction copy;
    if (shields) {
        copy = *action;
        sigaddset(&copy.sa_mask, PK_TICK_SIGNAL);
    }
    if (PK_NEXT(sigaction)(signo, shields ? &copy : action, old) != 0)
        return -1;
    if (old && shielded & bit)
        sigdelset(&old->sa_mask, PK_TICK_SIGNAL);
    if (shields)
        shielded |= bit;
    else if (action && shielded & bit && getpid() == pk_session.pid)
        shielded &= ~bit;
    return 0;
}

PK_EXPORT int sigaction(int sig, const struct sigaction *act, struct sigaction *oact) {
    return set_action(sig, act, oact);
}

/* As the system call has it. */
struct kernel_action {
    sighandler_t handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

bool pk_preload_raw_sigaction(long signo, const void *wanted, void *old, long mask_bytes) {
    if ((int)signo != PK_TICK_SIGNAL || !pk_ticks_installed() || mask_bytes != sizeof(uint64_t))
        return false;
    const struct kernel_action *given = wanted;
    struct sigaction action = {0}, previous;
    if (given) {
        action = (struct sigaction){.sa_handler = given->handler, .sa_flags = (int)given->flags};
        memcpy(&action.sa_mask, &given->mask, sizeof given->mask);
    }
    pk_ticks_host_action(given ? &action : NULL, &previous);
    struct kernel_action answer = {.handler = previous.sa_handler, .flags = (unsigned)previous.sa_flags};
    memcpy(&answer.mask, &previous.sa_mask, sizeof answer.mask);
    if (old)
        memcpy(old, &answer, sizeof answer);
    return true;
}

static sighandler_t set_handler(int signo, sighandler_t handler, unsigned flags,
                                sighandler_t (*next)(int, sighandler_t)) {
    if (signo != PK_TICK_SIGNAL || !pk_ticks_installed())
        return next(signo, handler);
    struct sigaction old;
    pk_ticks_host_action(&(struct sigaction){.sa_handler = handler, .sa_flags = (int)flags}, &old);
    return old.sa_handler;
}

PK_EXPORT sighandler_t signal(int sig, sighandler_t handler) {
    return set_handler(sig, handler, SA_RESTART, PK_NEXT(signal));
}

/* What `signal` means to a program built with -std=c11. */
PK_EXPORT sighandler_t __sysv_signal(int sig, sighandler_t handler) {
    return set_handler(sig, handler, SA_RESETHAND | SA_NODEFER, PK_NEXT(__sysv_signal));
}

PK_EXPORT int sigaltstack(const stack_t *ss, stack_t *oss) {
    struct pk_thread *thread = pk_self.record;
    /* A child of vfork has its parent's record. */
    if (!thread || !thread->timer || getpid() != pk_session.pid)
        return (int)syscall(SYS_sigaltstack, ss, oss);
    return pk_signal_stack_for_host(&thread->signal_stack, ss, oss);
}

PK_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *oset) {
    sigset_t copy;
    return PK_NEXT(sigprocmask)(how, how == SIG_UNBLOCK ? set : without_tick(set, &copy), oset);
}

PK_EXPORT int pthread_sigmask(int how, const sigset_t *newmask, sigset_t *oldmask) {
    sigset_t copy;
    return PK_NEXT(pthread_sigmask)(how, how == SIG_UNBLOCK ? newmask : without_tick(newmask, &copy), oldmask);
}

PK_EXPORT int sigwait(const sigset_t *set, int *sig) {
    sigset_t copy;
    return PK_NEXT(sigwait)(without_tick(set, &copy), sig);
}

PK_EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *info) {
    sigset_t copy;
    return PK_NEXT(sigwaitinfo)(without_tick(set, &copy), info);
}

PK_EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout) {
    sigset_t copy;
    return PK_NEXT(sigtimedwait)(without_tick(set, &copy), info, timeout);
}

PK_EXPORT int signalfd(int fd, const sigset_t *mask, int flags) {
    sigset_t copy;
    return PK_NEXT(signalfd)(fd, without_tick(mask, &copy), flags);
}
