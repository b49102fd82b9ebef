/* A CPU timer's signal is raised on the way back from the kernel, so it never ends a system call early. */
#include "sampler/ticks/handler.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/file/wait.h"
#include "sampler/ticks/ticks.h"

static _Atomic bool installed;
static pk_sigaction_function *set_signal_action;
static struct sigaction host_action;

/* No other copy of the sampler uses these addresses. */
static char cookies[PKP_TIMERS];

void *pk_ticks_cookie(enum pkp_clock clock) {
    return &cookies[clock];
}

static bool is_handler(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* Whether the signal that the host will handle next is one that makes a system call fail. */
static bool host_is_interrupting(const ucontext_t *context) {
    uint64_t due = 0, blocked;
    syscall(SYS_rt_sigpending, &due, sizeof due);
    memcpy(&blocked, &context->uc_sigmask, sizeof blocked);
    for (due &= ~blocked & ~PK_TICK_MASK; due; due &= due - 1) {
        struct sigaction action;
        if (set_signal_action(1 + __builtin_ctzll(due), NULL, &action) == 0 && is_handler(&action))
            return !(action.sa_flags & SA_RESTART);
    }
    return false;
}

/* A tick that falls due as a call begins to wait is delivered when that ends, ahead of the host's signal that ended it.
 * The kernel lets the first signal decide whether the call starts again, which is for the host's to say. */
static void leave_restart_to_host(ucontext_t *context) {
    long number = pk_arch_restarted_call(context);
    if (number >= 0 && number != SYS_close && pk_wait_of_call(number, (const uint64_t[6]){0}) != PKP_WAIT_OTHER &&
        number != SYS_clone && number != SYS_clone3 && host_is_interrupting(context))
        pk_arch_fail_call(context, EINTR);
}

static void take_tick(siginfo_t *info, void *context) {
    int saved_errno = errno;
    struct pk_site site = pk_arch_interrupted_site(context);
    pk_ticks_take((enum pkp_clock)((char *)info->si_value.sival_ptr - cookies), 1 + (uint64_t)info->si_overrun, &site);
    leave_restart_to_host(context);
    errno = saved_errno;
}

static PK_OUT_OF_LINE void pass_to_host(int signo, siginfo_t *info, ucontext_t *context) {
    struct sigaction action = host_action;
    if (action.sa_handler == SIG_DFL) {
        set_signal_action(signo, &action, NULL);
        raise(signo);
    }
    if (!is_handler(&action))
        return;
    if ((unsigned)action.sa_flags & SA_RESETHAND)
        host_action.sa_handler = SIG_DFL;
    uint64_t blocked, added;
    memcpy(&blocked, &context->uc_sigmask, sizeof blocked);
    memcpy(&added, &action.sa_mask, sizeof added);
    blocked |= added | (action.sa_flags & SA_NODEFER ? 0 : PK_TICK_MASK);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof blocked);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(signo, info, context);
    else
        action.sa_handler(signo);
}

static void on_signal(int signo, siginfo_t *info, void *context) {
    if (info->si_code == SI_TIMER && (uintptr_t)info->si_value.sival_ptr - (uintptr_t)cookies < PKP_TIMERS)
        pk_signal_stack_call(take_tick, info, context, pk_self.record ? &pk_self.record->signal_stack : NULL);
    else
        pass_to_host(signo, info, context);
}

static int set_own_action(bool restart, struct sigaction *old) {
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | (restart ? SA_RESTART : 0)};
    /* No handler of the host may run, or jump away, while a stream is half written. Nor may libc's, which cancels
     * threads and which sigfillset leaves out. */
    memset(&action.sa_mask, 0xff, sizeof(uint64_t));
    return set_signal_action(PK_TICK_SIGNAL, &action, old);
}

int pk_ticks_install(pk_sigaction_function *set_action) {
    struct sigaction old;
    set_signal_action = set_action;
    if (set_own_action(true, &old) != 0)
        return errno;
    if (old.sa_sigaction != on_signal)
        host_action = old;
    installed = true;
    return 0;
}

bool pk_ticks_installed(void) {
    return installed;
}

void pk_ticks_host_action(const struct sigaction *action, struct sigaction *old) {
    struct sigaction previous = host_action;
    /* A child of vfork shares this memory, and must not change its parent's action. */
    if (action && getpid() == pk_session.pid) {
        host_action = *action;
        set_own_action(!is_handler(action) || action->sa_flags & SA_RESTART, NULL);
    }
    if (old)
        *old = previous;
}
