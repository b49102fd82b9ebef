/* The signal that brings ticks, and which the host may use as well. */
#ifndef PK_SAMPLER_TICKS_HANDLER_H
#define PK_SAMPLER_TICKS_HANDLER_H

#include <signal.h>
#include <stdbool.h>

#include "sampler/format.h"

/* Not SIGPROF, which the host may want. Programs take real-time signals from SIGRTMIN up; Valgrind has the last one
 * and the JVM the third from last. */
#define PK_TICK_SIGNAL (_NSIG - 2)
#define PK_TICK_MASK (UINT64_C(1) << (PK_TICK_SIGNAL - 1))

typedef int pk_sigaction_function(int signo, const struct sigaction *action, struct sigaction *old);

/* Installs the handler, for good: a late tick must never meet the default action. Returns 0 or an errno value. */
int pk_ticks_install(pk_sigaction_function *set_action);
bool pk_ticks_installed(void);

/* `sigaction` for that signal, as the host would find it. The handler follows this for signals that are not ticks. */
void pk_ticks_host_action(const struct sigaction *action, struct sigaction *old);

/* What a timer's signal carries, to be taken for a tick of that clock. */
void *pk_ticks_cookie(enum pkp_clock clock);

#endif
