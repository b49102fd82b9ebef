/* Finishes a system call that a stop has cut short. A long `write` to a pipe returns what it has done so far, and
 * programs that handle no signal rightly do not expect that. So the thread is made to ask for the rest. */
#ifndef PK_RECORD_TRANSFER_H
#define PK_RECORD_TRANSFER_H

#include "record/stop.h"

struct pk_transfer {
    pid_t tid;
    struct user_regs_struct result; /* as the call will have returned */
    uint64_t asked_bytes;
    bool has_entered;
};

/* After PK_STOP_REQUESTED. True if the thread has been let go on with its call, and is still traced. */
bool pk_transfer_begin(struct pk_transfer *transfer, pid_t tid, const struct user_regs_struct *registers);

/* After each later stop. False when the call has returned, and the thread is to be released. */
bool pk_transfer_continue(struct pk_transfer *transfer, enum pk_stop stop, bool gives_up);

#endif
