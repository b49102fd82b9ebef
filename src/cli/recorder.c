#include "cli/recorder.h"

#include "base/io/file.h"
#include "cli/child.h"
#include "cli/scratch.h"
#include "model/units.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIBRARY_NAME "libprofkit-preload.so.0"

const struct pk_option pk_record_options[] = {
    {.name = "wall",
     .kind = PK_OPT_OPTIONAL,
     .offset = offsetof(struct pk_record_options, wall),
     .value = "HZ",
     .help = "sample elapsed time, which sees blocked threads too, 100 times a second unless told"},
    {.name = "heap",
     .kind = PK_OPT_OPTIONAL,
     .offset = offsetof(struct pk_record_options, heap),
     .value = "BYTES|exact",
     .help = "sample allocations, one in 512 KiB unless told, or record them all"},
    {.name = "duration",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct pk_record_options, duration),
     .value = "TIME",
     .help = "stop recording after this long; the program runs on"},
    {.name = "max-depth",
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct pk_record_options, max_depth),
     .value = "N",
     .fallback = "256",
     .most = PKP_MAX_DEPTH,
     .help = "cut deeper stacks"},
    {0},
};

static bool read_period(const char *option, const char *text, uint64_t *period_ns, struct pk_error *err) {
    if (!text)
        return true;
    uint64_t hz = PKP_DEFAULT_HZ;
    struct pk_text rest = pk_text_of(text);
    if (*text && (!pk_text_take_decimal(&rest, &hz) || rest.length || !hz || hz > PKP_MAX_HZ))
        return pk_fail(err, PK_E_USAGE, "--%s=%s: expected 1 to %d samples a second", option, text, PKP_MAX_HZ);
    *period_ns = PK_NS_PER_S / hz;
    return true;
}

static bool read_amount(const char *option, const char *text, const char *unit, uint64_t most, uint64_t *value,
                        struct pk_error *err) {
    pk_weight amount;
    if (!pk_parse_amount(text, unit, &amount, err))
        return pk_wrap(err, "--%s", option);
    if (amount < PK_WEIGHT_ONE || amount > pk_weight_of_unsigned(most))
        return pk_fail(err, PK_E_USAGE, "--%s=%s: expected more than 0 and at most %s", option, text,
                       pk_format_amount(pk_weight_of_unsigned(most), unit).text);
    *value = (uint64_t)pk_weight_round(amount);
    return true;
}

static bool read_settings(const struct pk_record_options *options, struct pkp_header *settings, struct pk_error *err) {
    bool has_mode = options->cpu || options->wall || options->heap;
    const char *heap = has_mode ? options->heap : "";
    settings->max_depth = options->max_depth ? (uint32_t)options->max_depth : PKP_DEFAULT_DEPTH;
    settings->control = options->paused ? PKP_PAUSED | PKP_WAS_PAUSED : 0;
    settings->heap_interval = !heap ? 0 : strcmp(heap, "exact") == 0 ? 1 : PKP_DEFAULT_HEAP_INTERVAL;
    return read_period("cpu", has_mode ? options->cpu : "", &settings->cpu_period_ns, err) &&
           read_period("wall", options->wall, &settings->wall_period_ns, err) &&
           (settings->heap_interval <= 1 || !*heap ||
            read_amount("heap", heap, PK_UNIT_BYTES, PKP_MAX_HEAP_INTERVAL, &settings->heap_interval, err)) &&
           (!options->duration ||
            read_amount("duration", options->duration, PK_UNIT_NS, INT64_MAX, &settings->duration_ns, err));
}

static bool use_library(struct pk_recorder *recorder, const char *path, struct pk_error *err) {
    /* LD_PRELOAD has no way to quote these. */
    if (!strpbrk(path, " :$")) {
        recorder->library = pk_arena_copy(&recorder->arena, path, strlen(path));
        return recorder->library || pk_fail_memory(err);
    }
    return pk_scratch_path(LIBRARY_NAME, &recorder->library, err) &&
           (symlink(path, recorder->library) == 0 || pk_fail_errno(err, "cannot link to %s", path));
}

static bool find_library(struct pk_recorder *recorder, struct pk_error *err) {
    static const char *const folders[] = {".", "../" PK_INSTALL_LIBDIR, "../lib", "../lib/" PK_MULTIARCH, "../lib64"};
    char home[PATH_MAX], candidate[2 * PATH_MAX], found[PATH_MAX];
    if (!realpath("/proc/self/exe", home))
        return pk_fail_errno(err, "cannot tell where profkit is installed");
    home[pk_base_name(home) - home] = '\0';
    for (size_t i = 0; i < 2 * PK_COUNT(folders); i++) {
        snprintf(candidate, sizeof candidate, "%s%s/%s" LIBRARY_NAME, home, folders[i / 2], i % 2 ? "profkit/" : "");
        if (realpath(candidate, found))
            return use_library(recorder, found, err);
    }
    return pk_fail(err, PK_E_NOT_FOUND, "cannot find " LIBRARY_NAME " in %s or %s../lib", home, home);
}

bool pk_recorder_init(struct pk_recorder *recorder, const struct pk_record_options *options, struct pk_error *err) {
    struct stat input = {0};
    fstat(STDIN_FILENO, &input);
    recorder->stdin_offset = S_ISREG(input.st_mode) ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
    recorder->stdin_is_pipe = S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode);
    return read_settings(options, &recorder->settings, err) && find_library(recorder, err);
}

void pk_recorder_fini(struct pk_recorder *recorder) {
    pk_scratch_remove();
    pk_arena_fini(&recorder->arena);
}

void pk_recorder_rewind_stdin(const struct pk_recorder *recorder) {
    if (recorder->stdin_offset >= 0)
        lseek(STDIN_FILENO, recorder->stdin_offset, SEEK_SET);
}

/* "NAME=FIRST", then a colon and what the variable holds now, if anything. */
static const char *prepend(struct pk_arena *arena, const char *name, const char *first) {
    const char *old = getenv(name);
    return pk_arena_printf(arena, "%s=%s%s%s", name, first, old && *old ? ":" : "", old ? old : "");
}

static bool spawn(struct pk_recorder *recorder, const struct pk_launch *launch, struct pk_recording *recording,
                  struct pk_error *err) {
    const char *variables[] = {
        prepend(&recorder->arena, "LD_PRELOAD", recorder->library),
        pk_arena_printf(&recorder->arena, PKP_JOIN_VARIABLE "=%s", recording->file.path),
        /* AddressSanitizer otherwise ends a program in which it is not the first library. */
        prepend(&recorder->arena, "ASAN_OPTIONS", "verify_asan_link_order=0"),
        NULL,
    };
    if (!variables[0] || !variables[1] || !variables[2])
        return pk_fail_memory(err);
    return pk_child_start(launch->argv, variables, launch->stdin_fd, launch->stdout_fd, &recording->pid, err);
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

static void close_files(struct pk_recording *recording) {
    pk_pkp_file_close(&recording->file);
    pk_os_close(recording->former_fd);
}

bool pk_recorder_start(struct pk_recorder *recorder, const struct pk_launch *launch, struct pk_recording *recording,
                       struct pk_error *err) {
    *recording = (struct pk_recording){.path = launch->path, .program = launch->argv[0]};
    if (!launch->path && !pk_scratch_path("recording.pkp", &recording->path, err))
        return false;
    if (!pk_child_check(launch->argv[0], err))
        return false;
    struct stat status;
    bool replaces = stat(recording->path, &status) == 0 && S_ISREG(status.st_mode);
    recording->former_fd = replaces ? pk_os_open(recording->path, O_RDONLY) : -1;
    errno = pk_pkp_file_create(&recording->file, recording->path, &recorder->settings);
    if (errno == EINVAL && !replaces)
        return pk_fail(err, PK_E_USAGE, "%s: a recording must be a regular file", recording->path);
    bool created = !errno || pk_fail_errno(err, "cannot create %s", recording->path);
    if (created && spawn(recorder, launch, recording, err))
        return true;
    if (created || access(recording->path, F_OK) != 0)
        withdraw(recording);
    close_files(recording);
    return false;
}

static uint64_t elapsed_ns(const struct pk_recording *recording) {
    return pk_os_clock_ns(CLOCK_MONOTONIC) - recording->file.header->start_ns;
}

bool pk_recording_outlasts_duration(const struct pk_recording *recording) {
    enum { POLL_US = 10000 };
    uint64_t duration_ns = recording->file.header->duration_ns;
    for (; duration_ns && pk_child_is_running(recording->pid); usleep(POLL_US))
        if (elapsed_ns(recording) > duration_ns)
            return true;
    return false;
}

bool pk_recording_wait(struct pk_recording *recording, struct pk_error *err) {
    struct pkp_header *header = recording->file.header;
    int status = 0;
    bool ok = pk_child_wait(recording->pid, &status, err);
    recording->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    header->command_status = (uint32_t)status + 1;
    header->finish_ns = elapsed_ns(recording);
    if (ok && (!header->images || (header->failure && header->end == 2 * (uint64_t)header->alignment))) {
        ok = pk_fail(err, PK_E_USAGE, "nothing was recorded of %s: %s", recording->program,
                     header->failure ? strerror((int)header->failure) : pk_child_why_no_preload(recording->program));
        withdraw(recording);
    }
    close_files(recording);
    return ok;
}
