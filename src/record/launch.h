/* A command that runs while it is recorded. It prints nothing. Not thread-safe. */
#ifndef PK_RECORD_LAUNCH_H
#define PK_RECORD_LAUNCH_H

#include "record/child.h"
#include "record/monitor.h"

struct pk_launch {
    const char *const *argv; /* ends with NULL; argv[0] is looked for in PATH */
    const char *path;        /* of the .pkp file */
    /* Descriptors for the command, which the caller keeps. 0 leaves it ours. */
    int stdin_fd, stdout_fd;
    bool needs_sampler; /* even in a Go program, for the C code there */
};

struct pk_recording {
    const char *path; /* the launch's */
    const char *program;
    int status; /* after the wait: the exit status, or 128 + N for signal N */
    pid_t pid;
    struct pk_pkp_file file;
    int former_fd; /* of the file that this one replaced, or -1 */
    struct pk_monitor monitor;
};

/* Starts the command, which inherits the CPU affinity, with `library` preloaded unless that is NULL or the
 * command is recorded from outside, as one is that cannot take it. Up to 8 may run at
 * once. Each must be waited for, and `recording` must not move until then. Meanwhile a signal that would end this
 * process goes to the commands instead, so that their recordings are kept. */
PK_MUST_USE bool pk_recording_start(struct pk_recording *recording, const struct pk_launch *launch,
                                    const struct pkp_header *settings, const char *library, struct pk_error *err);

/* Waits for the command or, if that is sooner, for the end of --duration. True if the command still runs. */
bool pk_recording_outlasts_duration(struct pk_recording *recording);

/* Sets `status`. Fails, saying why, if nothing was recorded, as with a setuid program. */
PK_MUST_USE bool pk_recording_wait(struct pk_recording *recording, struct pk_error *err);

/* The steps that a recording of a running process shares. Set `path` first. A failed creation leaves nothing to do. */
PK_MUST_USE bool pk_recording_create(struct pk_recording *recording, const struct pkp_header *settings,
                                     struct pk_error *err);
void pk_recording_close(struct pk_recording *recording);
/* Closes it too, and puts back the file that it replaced. */
void pk_recording_abandon(struct pk_recording *recording);

#endif
