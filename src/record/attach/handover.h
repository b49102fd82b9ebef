/* Gives a process one of our files, which it may be unable to open: it can be another user's, or in a container. */
#ifndef PK_RECORD_ATTACH_HANDOVER_H
#define PK_RECORD_ATTACH_HANDOVER_H

#include "record/attach/borrow.h"

struct pk_handover {
    struct pk_borrowed *thread;
    pid_t pid;
    uint64_t syscall_function; /* the address of `syscall`, which unlike `open` and its kin never cancels a thread */
};

/* These give the result in the process, or a negated errno value. */
int pk_handover_call(const struct pk_handover *to, long number, uint64_t first, uint64_t second, uint64_t third);
/* Has the process open the file itself. ENOENT also if that path is another file there. */
int pk_handover_open(const struct pk_handover *to, const char *path, int flags);
/* Opens the file here, and passes the descriptor through a socket. */
int pk_handover_send(const struct pk_handover *to, const char *path, int flags);

#endif
