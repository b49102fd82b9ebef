#include "record/launch.h"

#include "base/containers/arena.h"
#include "base/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* "NAME=FIRST", then a colon and what the variable holds now, if anything. */
static const char *prepend(struct pk_arena *arena, const char *name, const char *first) {
    const char *old = getenv(name);
    return pk_arena_printf(arena, "%s=%s%s%s", name, first, old && *old ? ":" : "", old ? old : "");
}

static bool start_monitor(pid_t pid, void *context, struct pk_error *err) {
    struct pk_recording *recording = context;
    return pk_monitor_start(&recording->monitor, &recording->file, pid, true, err);
}

static bool spawn(struct pk_recording *recording, const struct pk_launch *launch, const char *library,
                  struct pk_error *err) {
    struct pk_arena arena = {0};
    const char *variables[] = {
        library ? prepend(&arena, "LD_PRELOAD", library) : NULL,
        pk_arena_printf(&arena, PKP_JOIN_VARIABLE "=%s", recording->file.path),
        /* AddressSanitizer otherwise ends a program in which it is not the first library. */
        prepend(&arena, "ASAN_OPTIONS", "verify_asan_link_order=0"),
        NULL,
    };
    struct pk_child child = {launch->argv, variables, launch->stdin_fd, launch->stdout_fd, start_monitor, recording};
    bool ok = (!library || (variables[0] && variables[1] && variables[2]) || pk_fail_memory(err)) &&
              pk_child_start(&child, &recording->pid, err);
    pk_arena_fini(&arena);
    return ok;
}

/* The program writes straight to the path, so that others can read along. If it turns out to record nothing, the file
 * that was there before is copied back from its descriptor. */
static void withdraw(const struct pk_recording *recording) {
    enum { STEP_BYTES = 1 << 30 };
    struct pk_draft draft = {0};
    struct pk_error ignored;
    ssize_t copied = -1;
    if (recording->former_fd >= 0 && pk_draft_open(&draft, recording->path, &ignored))
        while ((copied = sendfile(draft.fd, recording->former_fd, NULL, STEP_BYTES)) > 0)
            continue;
    if (copied != 0 || !pk_draft_commit(&draft, &ignored))
        unlink(recording->path);
    pk_draft_close(&draft);
}

void pk_recording_close(struct pk_recording *recording) {
    pk_pkp_file_close(&recording->file);
    pk_os_close(recording->former_fd);
}

void pk_recording_abandon(struct pk_recording *recording) {
    pk_monitor_stop(&recording->monitor);
    withdraw(recording);
    pk_recording_close(recording);
}

bool pk_recording_create(struct pk_recording *recording, const struct pkp_header *settings, struct pk_error *err) {
    struct stat status;
    bool replaces = stat(recording->path, &status) == 0 && S_ISREG(status.st_mode);
    recording->former_fd = replaces ? pk_os_open(recording->path, O_RDONLY) : -1;
    errno = pk_pkp_file_create(&recording->file, recording->path, settings);
    if (!errno)
        return true;
    if (errno == EINVAL && !replaces)
        return pk_fail(err, PK_E_USAGE, "%s: a recording must be a regular file", recording->path);
    pk_error_set_errno(err, "cannot create %s", recording->path);
    if (access(recording->path, F_OK) != 0)
        withdraw(recording);
    pk_recording_close(recording);
    return false;
}

/* What is left to record of a program that cannot take the sampler. */
static void go_outside(struct pkp_header *settings, uint64_t obstacle) {
    settings->modes = PKP_MODE_OUTSIDE | PKP_MODE_FAULTS | obstacle;
    settings->heap_interval = 0;
    if (!settings->cpu_period_ns && !settings->wall_period_ns)
        settings->cpu_period_ns = PK_NS_PER_S / PKP_DEFAULT_HZ;
}

bool pk_recording_start(struct pk_recording *recording, const struct pk_launch *launch,
                        const struct pkp_header *settings, const char *library, struct pk_error *err) {
    *recording = (struct pk_recording){.path = launch->path, .program = launch->argv[0]};
    struct pkp_header used = *settings;
    uint64_t obstacle = library ? pk_child_obstacle(launch->argv[0]) : 0;
    if (obstacle && !(obstacle == PKP_MODE_GO && launch->needs_sampler))
        go_outside(&used, obstacle);
    if (settings->modes & ~used.modes & PKP_MODE_LOCKS)
        return pk_fail(err, PK_E_USAGE,
                       "--locks cannot see into %s, which does not take its locks from a shared glibc. "
                       "--wall shows its waits",
                       launch->argv[0]);
    if (settings->modes & ~used.modes & PKP_MODE_LEAKS)
        return pk_fail(err, PK_E_USAGE,
                       "--leaks cannot see into %s, which does not allocate through a shared glibc. "
                       "Without it, --by=touched shows what makes its memory grow",
                       launch->argv[0]);
    if (!pk_child_check(launch->argv[0], err) || !pk_recording_create(recording, &used, err))
        return false;
    if (spawn(recording, launch, used.modes & PKP_MODE_OUTSIDE ? NULL : library, err))
        return true;
    pk_recording_abandon(recording);
    return false;
}

static bool has_ended(void *context) {
    const struct pk_recording *recording = context;
    return !pk_monitor_is_running(&recording->monitor) || !pk_child_is_running(recording->pid);
}

bool pk_recording_outlasts_duration(struct pk_recording *recording) {
    pk_monitors_run(has_ended, recording);
    return pk_child_is_running(recording->pid);
}

bool pk_recording_wait(struct pk_recording *recording, struct pk_error *err) {
    struct pkp_header *header = recording->file.header;
    int status = 0;
    pk_monitors_run(has_ended, recording);
    pk_monitor_stop(&recording->monitor);
    bool ok = pk_child_wait(recording->pid, &status, err);
    recording->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    header->command_status = (uint32_t)status + 1;
    header->finish_ns = pk_monitor_now_ns(&recording->monitor);
    if (ok && (!header->images || (header->failure && header->end == 2 * (uint64_t)header->alignment))) {
        ok = pk_fail(err, PK_E_USAGE, "nothing was recorded of %s: %s", recording->program,
                     header->failure ? strerror((int)header->failure) : pk_child_why_no_preload(recording->program));
        withdraw(recording);
    }
    pk_recording_close(recording);
    return ok;
}
