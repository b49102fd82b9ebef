/* What a thread is waiting for, from the line of /proc/PID/task/TID/syscall, which is read without waking it.
 * Safe in a signal handler. */
#ifndef PK_SAMPLER_FILE_WAIT_H
#define PK_SAMPLER_FILE_WAIT_H

#include <stdbool.h>

#include "sampler/format.h"

enum { PK_WAIT_LINE_BYTES = 192 };

struct pk_wait {
    enum pkp_wait kind;
    uint64_t sp, pc; /* 0 for a thread that runs, or that has ended */
};

/* False if `line` is empty. */
bool pk_wait_parse(const char *line, struct pk_wait *wait);

/* After a stop, a sleep, `poll` or futex wait with a timeout goes on as `restart_syscall`, and only its arguments still
 * tell which it is. Other numbers come back as they are. */
long pk_wait_resumed_call(long number, uint64_t first, uint64_t second);

/* For a thread that is blocked in this system call. -1 stands for none, as in a page fault. */
enum pkp_wait pk_wait_of_call(long number, const uint64_t arguments[6]);

#endif
