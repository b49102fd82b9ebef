/* The stack on which a thread takes its ticks. A signal takes some kilobytes, which a small thread or a coroutine may
 * not have, so a thread without a signal stack is lent one. Safe in a signal handler. */
#ifndef PK_SAMPLER_TICKS_SIGNAL_STACK_H
#define PK_SAMPLER_TICKS_SIGNAL_STACK_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Zeroed, there is none. It passes to a later thread with its record. */
struct pk_signal_stack {
    uintptr_t top;
    size_t bytes;      /* to which it can grow */
    stack_t stands_in; /* the host's own, if that is too small to take a tick; otherwise zero */
};

/* For the calling thread. */
void pk_signal_stack_lend(struct pk_signal_stack *lent);
void pk_signal_stack_take_back(struct pk_signal_stack *lent);

void pk_signal_stack_free(struct pk_signal_stack *lent);

/* Whether a stack that is lent can grow as large as a thread's stack of this size. */
bool pk_signal_stack_covers(size_t bytes);

/* `sigaltstack` as the host would find it without the sampler. */
int pk_signal_stack_for_host(struct pk_signal_stack *lent, const stack_t *wanted, stack_t *old);

/* Runs `function` on the lent stack, if there is one. Every signal must be blocked. */
void pk_signal_stack_call(void (*function)(siginfo_t *info, void *context), siginfo_t *info, void *context,
                          const struct pk_signal_stack *lent);

#endif
