#include "cli/recorder.h"

#include "base/text.h"
#include "cli/scratch.h"
#include "model/units.h"
#include "record/memory/suppressions.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY_NAME "libprofkit-preload.so.0"
#define LATE_LIBRARY_NAME "libprofkit-attach.so.0"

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
    {.name = "faults",
     .kind = PK_OPT_FLAG,
     .offset = offsetof(struct pk_record_options, faults),
     .help = "also sample page faults, for the stacks that bring memory into RAM"},
    {.name = "outside",
     .kind = PK_OPT_FLAG,
     .offset = offsetof(struct pk_record_options, outside),
     .help = "load nothing into the program: CPU time and page faults, but no heap"},
    {.name = "locks",
     .kind = PK_OPT_FLAG,
     .offset = offsetof(struct pk_record_options, locks),
     .help = "also record waits for pthread locks, and who held them"},
    {.name = "leaks",
     .kind = PK_OPT_FLAG,
     .offset = offsetof(struct pk_record_options, leaks),
     .help = "record every allocation, and at the exit find the blocks that no pointer reaches"},
    {.name = "suppressions",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct pk_record_options, suppressions),
     .value = "FILE",
     .help = "with --leaks, leave out those that match a leak:PATTERN line, as LeakSanitizer does"},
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
    bool has_mode = options->leaks || options->cpu || options->wall || options->heap;
    bool is_outside = options->outside || options->pid;
    const char *heap = has_mode || is_outside ? options->heap : "";
    if (options->outside && heap)
        return pk_fail(err, PK_E_USAGE, "--outside loads nothing into the program, so it cannot go with --heap");
    settings->modes |= (is_outside ? PKP_MODE_OUTSIDE : 0) | (is_outside || options->faults ? PKP_MODE_FAULTS : 0) |
                       (options->pid ? PKP_MODE_ATTACHED : 0);
    settings->max_depth = options->max_depth ? (uint32_t)options->max_depth : PKP_DEFAULT_DEPTH;
    if (is_outside && options->locks)
        return pk_fail(
            err, PK_E_USAGE,
            "--locks needs the sampler in the program from its start, so it cannot go with --outside or --pid");
    settings->modes |= options->locks ? PKP_MODE_LOCKS : 0;
    settings->control = options->paused ? PKP_PAUSED | PKP_WAS_PAUSED : 0;
    settings->heap_interval = !heap ? 0 : strcmp(heap, "exact") == 0 ? 1 : PKP_DEFAULT_HEAP_INTERVAL;
    return read_period("cpu", has_mode ? options->cpu : "", &settings->cpu_period_ns, err) &&
           read_period("wall", options->wall, &settings->wall_period_ns, err) &&
           (settings->heap_interval <= 1 || !*heap ||
            read_amount("heap", heap, PK_UNIT_BYTES, PKP_MAX_HEAP_INTERVAL, &settings->heap_interval, err)) &&
           (!options->duration ||
            read_amount("duration", options->duration, PK_UNIT_NS, INT64_MAX, &settings->duration_ns, err));
}

static bool read_leak_options(struct pk_recorder *recorder, const struct pk_record_options *options,
                              struct pk_error *err) {
    if (!options->leaks)
        return !options->suppressions || pk_fail(err, PK_E_USAGE, "--suppressions needs --leaks");
    if (options->heap && *options->heap && strcmp(options->heap, "exact") != 0)
        return pk_fail(err, PK_E_USAGE, "--leaks records every allocation, so it cannot take --heap=%s", options->heap);
    if (options->outside || options->pid)
        return pk_fail(err, PK_E_USAGE, "--leaks must see every allocation from the start, so it cannot go with %s",
                       options->pid ? "--pid" : "--outside");
    if (options->duration)
        return pk_fail(err, PK_E_USAGE, "--leaks searches at the program's exit, so it cannot take --duration");
    recorder->settings.heap_interval = 1;
    recorder->settings.modes |= PKP_MODE_LEAKS;
    return !options->suppressions ||
           pk_suppressions_read(options->suppressions, &recorder->arena, &recorder->suppressions, err);
}

static bool use_library(struct pk_recorder *recorder, const char *path, struct pk_error *err) {
    /* LD_PRELOAD has no way to quote these. */
    if (!strpbrk(path, " :$") || recorder->settings.modes & PKP_MODE_ATTACHED) {
        recorder->library = pk_arena_copy(&recorder->arena, path, strlen(path));
        return recorder->library || pk_fail_memory(err);
    }
    return pk_scratch_path(LIBRARY_NAME, &recorder->library, err) &&
           (symlink(path, recorder->library) == 0 || pk_fail_errno(err, "cannot link to %s", path));
}

static bool find_library(struct pk_recorder *recorder, struct pk_error *err) {
    static const char *const folders[] = {".", "../" PK_INSTALL_LIBDIR, "../lib", "../lib/" PK_MULTIARCH, "../lib64"};
    const char *name = recorder->settings.modes & PKP_MODE_ATTACHED ? LATE_LIBRARY_NAME : LIBRARY_NAME;
    if (recorder->settings.modes & PKP_MODE_OUTSIDE && !recorder->settings.heap_interval)
        return true;
    char home[PATH_MAX], candidate[2 * PATH_MAX], found[PATH_MAX];
    if (!realpath("/proc/self/exe", home))
        return pk_fail_errno(err, "cannot tell where profkit is installed");
    home[pk_base_name(home) - home] = '\0';
    for (size_t i = 0; i < 2 * PK_COUNT(folders); i++) {
        snprintf(candidate, sizeof candidate, "%s%s/%s%s", home, folders[i / 2], i % 2 ? "profkit/" : "", name);
        if (realpath(candidate, found))
            return use_library(recorder, found, err);
    }
    return pk_fail(err, PK_E_NOT_FOUND, "cannot find %s in %s or %s../lib", name, home, home);
}

bool pk_recorder_init(struct pk_recorder *recorder, const struct pk_record_options *options, struct pk_error *err) {
    struct stat input = {0};
    fstat(STDIN_FILENO, &input);
    recorder->stdin_offset = S_ISREG(input.st_mode) ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
    recorder->was_asked_for_heap = options->heap || options->leaks;
    recorder->stdin_is_pipe = S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode);
    return read_settings(options, &recorder->settings, err) && read_leak_options(recorder, options, err) &&
           find_library(recorder, err);
}

void pk_recorder_fini(struct pk_recorder *recorder) {
    pk_scratch_remove();
    pk_vec_free(&recorder->suppressions);
    pk_arena_fini(&recorder->arena);
}

void pk_recorder_rewind_stdin(const struct pk_recorder *recorder) {
    if (recorder->stdin_offset >= 0)
        lseek(STDIN_FILENO, recorder->stdin_offset, SEEK_SET);
}

bool pk_recorder_start(struct pk_recorder *recorder, const struct pk_launch *launch, struct pk_recording *recording,
                       struct pk_error *err) {
    struct pk_launch placed = *launch;
    placed.needs_sampler = recorder->was_asked_for_heap;
    if ((!placed.path && !pk_scratch_path("recording.pkp", &placed.path, err)) ||
        !pk_recording_start(recording, &placed, &recorder->settings, recorder->library, err))
        return false;
    pk_suppressions_write(&recording->monitor, &recorder->suppressions);
    return true;
}
