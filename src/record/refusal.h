/* Why a process cannot be recorded from outside, and what to do about it. */
#ifndef PK_RECORD_REFUSAL_H
#define PK_RECORD_REFUSAL_H

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* The first number after "NAME:" in /proc/PID/status, or -1. */
int64_t pk_status_number(pid_t pid, const char *name);
/* The same, of a set of signals; 0 if it is not there. */
uint64_t pk_status_mask(pid_t pid, const char *name);
/* Whether that line holds the word. */
bool pk_status_has(pid_t pid, const char *name, const char *word);

/* The pid, or if its first thread has ended, another's id: only a living thread shows the memory and the mappings. */
pid_t pk_living_thread(pid_t pid);

/* Fails unless `pid` is a living process that this user may look into. */
PK_MUST_USE bool pk_refusal_check_process(pid_t pid, struct pk_error *err);

/* Fails unless its threads may be stopped. It stops none. `denial` is the errno value that ruled perf events out, or 0
 * if ptrace is needed to load the sampler. */
PK_MUST_USE bool pk_refusal_check_tracing(pid_t pid, int denial, struct pk_error *err);

#endif
