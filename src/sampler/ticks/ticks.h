/* Time samples: the timers, and the ticks that wait for a safepoint. */
#ifndef PK_SAMPLER_TICKS_TICKS_H
#define PK_SAMPLER_TICKS_TICKS_H

#include "sampler/thread.h"
#include "sampler/ticks/handler.h"

/* Starts a timer for a thread of this process, with its first tick at a random point of the period after `from_ns` on
 * its clock, which goes to `*due_ns`. Returns 1 + its id, or 0. */
int pk_timer_start(enum pkp_clock clock, pid_t tid, uint64_t period_ns, uint64_t from_ns, uint64_t *due_ns);
void pk_timer_stop(int timer);
clockid_t pk_timer_clock(enum pkp_clock clock, pid_t tid);

/* Gives the calling thread its CPU timer and a signal stack, if it has none. For the preloaded sampler only. */
void pk_ticks_start_thread(void);

/* Charges the CPU time before the first thread had its timer to that thread's `entry_frames`. */
void pk_ticks_count_loading(void);

/* Stops the timer, and writes the calling thread's last ticks. */
void pk_ticks_finish_thread(void);

/* Writes the thread's pending ticks against `stack`, after pk_thread_begin_sample. */
void pk_ticks_write_pending(struct pk_thread *thread, const struct pk_stack *stack);

/* The same for ticks that will reach no safepoint, without a stack. The caller holds or has seized the thread. */
void pk_ticks_write_leftovers(struct pk_thread *thread);

/* Has another thread write this wait at its next safepoint. */
void pk_ticks_defer_wait(struct pk_thread *thread, enum pkp_wait kind, uint64_t ns);

static inline bool pk_ticks_wait_for_safepoint(struct pk_thread *thread) {
    return pk_peek(&thread->runtime.known) && (thread->runtime.callback || pk_peek(&pk_session.safepoints));
}

/* These take a sample of the calling thread. The first is for the handler. */
void pk_ticks_take(enum pkp_clock clock, uint64_t periods, const struct pk_site *site);
void pk_ticks_collect(const struct pk_site *site, size_t skip);
void pk_ticks_sample_calls(const struct pk_site *site, uint64_t calls);

#endif
