/* Time samples: the timers, their signal handler, and the ticks that wait for a safepoint. */
#ifndef PK_SAMPLER_TICKS_TICKS_H
#define PK_SAMPLER_TICKS_TICKS_H

#include <signal.h>

#include "sampler/thread.h"

/* Not SIGPROF, which the host may want. Programs take real-time signals from SIGRTMIN up; Valgrind has the last one
 * and the JVM the third from last. */
#define PK_TICK_SIGNAL (_NSIG - 2)

typedef int pk_sigaction_function(int signo, const struct sigaction *action, struct sigaction *old);

/* Installs the handler, for good: a late tick must never meet the default action. Returns 0 or an errno value. */
int pk_ticks_install(pk_sigaction_function *set_action);
bool pk_ticks_installed(void);

/* What the host has asked for that signal. The handler follows it for signals that are not ticks. */
extern struct sigaction pk_ticks_host_action;

/* Set by a tick that made a system call fail with EINTR when no signal of the host would have. */
extern PK_THREAD_LOCAL volatile sig_atomic_t pk_ticks_broke_call;

/* Starts a timer for a thread of this process, with its first tick at a random point of the period after `from_ns` on
 * its clock, which goes to `*due_ns`. Returns 1 + its id, or 0. */
int pk_timer_start(enum pkp_clock clock, pid_t tid, uint64_t period_ns, uint64_t from_ns, uint64_t *due_ns);
void pk_timer_stop(int timer);
clockid_t pk_timer_clock(enum pkp_clock clock, pid_t tid);

/* Gives the calling thread its own timers and a signal stack, if it has none. For the preloaded sampler only. */
void pk_ticks_start_thread(void);

/* Charges the CPU time before the first thread had its timer to that thread's `entry_frames`. */
void pk_ticks_count_loading(void);

/* Stops them, and writes the calling thread's last ticks. */
void pk_ticks_finish_thread(void);

/* Writes the thread's pending ticks against `stack`, after pk_thread_begin_sample. */
void pk_ticks_write_pending(struct pk_thread *thread, const struct pk_stack *stack);

/* The same for ticks that will reach no safepoint, without a stack. The caller holds or has seized the thread. */
void pk_ticks_write_leftovers(struct pk_thread *thread);

static inline bool pk_ticks_wait_for_safepoint(struct pk_thread *thread) {
    return pk_peek(&thread->runtime.known) && (thread->runtime.callback || pk_peek(&pk_session.safepoints));
}

/* These take a sample of the calling thread. */
void pk_ticks_collect(const struct pk_site *site, size_t skip);
void pk_ticks_sample_calls(const struct pk_site *site, uint64_t calls);

#endif
