/* Records a process that is running already. It prints nothing. Not thread-safe. */
#ifndef PK_RECORD_ATTACH_ATTACH_H
#define PK_RECORD_ATTACH_ATTACH_H

#include "record/attach/deputy.h"
#include "record/launch.h"

/* `recording.program` is the process's name. It must not move until pk_attachment_wait has returned. */
struct pk_attachment {
    struct pk_recording recording;
    struct pk_deputy deputy; /* runs the monitor, and ends the recording in good order if we die */
    const char *library;
    int exit_fd;
    char name[16];
    bool has_ended; /* the process, after the wait */
};

/* Loads `library` into the process if the settings ask for its heap. From now on SIGINT, SIGTERM and SIGHUP end the
 * recording and not profkit. Failure leaves the process, and the file at `path`, as they were. */
PK_MUST_USE bool pk_attachment_start(struct pk_attachment *attachment, pid_t pid, const char *path,
                                     const struct pkp_header *settings, const char *library, struct pk_error *err);

/* Records until the duration is over, the process ends, or a signal comes. Failure means that it did not end as it
 * should, as when the sampler could not be turned off; the recording can still be read. */
PK_MUST_USE bool pk_attachment_wait(struct pk_attachment *attachment, struct pk_error *err);

#endif
