/* Runs commands under the sampler, for `record` and `compare`. It prints nothing. Not thread-safe. */
#ifndef PK_CLI_RECORDER_H
#define PK_CLI_RECORDER_H

#include "base/containers/arena.h"
#include "cli/options.h"
#include "sampler/file/file.h"

/* What to record. With none of the first three, it is CPU and heap. */
struct pk_record_options {
    const char *cpu, *wall, *heap, *duration;
    uint64_t max_depth;
    bool paused; /* has no row below */
};

/* Rows for the struct above: --wall, --heap, --duration and --max-depth. */
extern const struct pk_option pk_record_options[];
/* The row of --cpu, whose usual rate depends on the command. */
// clang-format off
#define PK_CPU_OPTION(field_offset, hz)                                                                                \
    {.name = "cpu", .kind = PK_OPT_OPTIONAL, .offset = (field_offset), .value = "HZ",                                  \
     .help = "sample each thread's CPU time, " hz " times a second unless told"}
// clang-format on

struct pk_recorder {
    struct pkp_header settings;
    const char *library;
    int64_t stdin_offset; /* -1 if standard input cannot be rewound */
    bool stdin_is_pipe;
    struct pk_arena arena;
};

/* Checks the options and finds the sampler. `recorder` must start zeroed; release it after a failure too. */
PK_MUST_USE bool pk_recorder_init(struct pk_recorder *recorder, const struct pk_record_options *options,
                                  struct pk_error *err);
/* Deletes the temporary recordings, so import them first. */
void pk_recorder_fini(struct pk_recorder *recorder);

/* Puts standard input back where it was at pk_recorder_init, if it is a file. */
void pk_recorder_rewind_stdin(const struct pk_recorder *recorder);

struct pk_launch {
    const char *const *argv; /* ends with NULL; argv[0] is looked for in PATH */
    const char *path;        /* of the .pkp file; NULL for a temporary one */
    /* Descriptors for the command, which the caller keeps. 0 leaves it ours. */
    int stdin_fd, stdout_fd;
};

struct pk_recording {
    const char *path; /* lives as long as the recorder, or is the launch's */
    const char *program;
    int status; /* after the wait: the exit status, or 128 + N for signal N */
    pid_t pid;
    struct pk_pkp_file file;
    int former_fd; /* of the file that this one replaced, or -1 */
};

/* Starts the command, which inherits the CPU affinity. Up to 8 may run at once, and each must be waited for.
 * Meanwhile a signal that would end this process goes to the commands instead, so that their recordings are kept. */
PK_MUST_USE bool pk_recorder_start(struct pk_recorder *recorder, const struct pk_launch *launch,
                                   struct pk_recording *recording, struct pk_error *err);

/* Waits for the command or, if that is sooner, for the end of --duration. True if the command still runs. */
bool pk_recording_outlasts_duration(const struct pk_recording *recording);

/* Sets `status`. Fails, saying why, if nothing was recorded, as with a static or setuid program. */
PK_MUST_USE bool pk_recording_wait(struct pk_recording *recording, struct pk_error *err);

#endif
