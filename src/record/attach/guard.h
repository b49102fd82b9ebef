/* Loads the sampler into a running process, and turns it off again. A process of our own does both, in a session of its
 * own and deaf to signals, so that whatever ends `record` leaves no thread halfway and no hook on. */
#ifndef PK_RECORD_ATTACH_GUARD_H
#define PK_RECORD_ATTACH_GUARD_H

#include "base/error.h"
#include "sampler/file/file.h"

/* A zeroed one has not been started. */
struct pk_guard {
    pid_t pid;
    int link_fd;
};

/* Fails, without touching the process, if there is no safe way to load the sampler into it. */
PK_MUST_USE bool pk_guard_check(pid_t pid, struct pk_error *err);

/* The sampler writes to the first image of `file`. */
PK_MUST_USE bool pk_guard_start(struct pk_guard *guard, pid_t pid, struct pk_pkp_file *file, const char *library,
                                struct pk_error *err);
PK_MUST_USE bool pk_guard_end(struct pk_guard *guard, struct pk_error *err);

#endif
