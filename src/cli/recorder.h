/* Runs commands under the sampler, for `record` and `compare`. It prints nothing. Not thread-safe. */
#ifndef PK_CLI_RECORDER_H
#define PK_CLI_RECORDER_H

#include "base/containers/arena.h"
#include "cli/options.h"
#include "record/launch.h"

/* What to record. With none of the first three, it is CPU and heap. */
struct pk_record_options {
    const char *cpu, *wall, *heap, *duration, *suppressions;
    uint64_t max_depth;
    bool leaks, locks, faults, outside;
    bool paused;  /* this and the next have no row below */
    uint64_t pid; /* of a running process, or 0 */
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
    bool stdin_is_pipe, was_asked_for_heap;
    pk_string_list suppressions;
    struct pk_arena arena;
};

/* Checks the options and finds the sampler. `recorder` must start zeroed; release it after a failure too. */
PK_MUST_USE bool pk_recorder_init(struct pk_recorder *recorder, const struct pk_record_options *options,
                                  struct pk_error *err);
/* Deletes the temporary recordings, so import them first. */
void pk_recorder_fini(struct pk_recorder *recorder);

/* Puts standard input back where it was at pk_recorder_init, if it is a file. */
void pk_recorder_rewind_stdin(const struct pk_recorder *recorder);

/* As pk_recording_start. A launch without a path gets a temporary file, which lives as long as the recorder. */
PK_MUST_USE bool pk_recorder_start(struct pk_recorder *recorder, const struct pk_launch *launch,
                                   struct pk_recording *recording, struct pk_error *err);

#endif
