#include "cli/rounds.h"

#include "cli/placeholder.h"
#include "cli/scratch.h"
#include "report/stacks/calltree.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static bool parse_command(struct pk_rounds_side *side, const char *command, struct pk_arena *arena,
                          struct pk_error *err) {
    side->command = command;
    /* Without a shell where none is needed, so that the profile holds only the program. */
    const char *plain = pk_placeholder_fill(arena, command, "");
    if (!plain)
        return pk_fail_memory(err);
    bool needs_shell = strpbrk(plain, "|&;<>()$`\\\"'*?[]{}#~!\n");
    struct pk_text rest = pk_text_of(command), word;
    while (pk_text_take_word(&rest, &word)) {
        const char *copy = pk_arena_copy(arena, word.at, word.length);
        if (!copy || !pk_vec_push(&side->argv, copy, err))
            return pk_fail_memory(err);
        if (!side->program && strchr(copy, '='))
            needs_shell = true; /* it sets a variable */
        else if (!side->program)
            side->program = pk_base_name(copy);
    }
    if (!side->program)
        return pk_fail(err, PK_E_USAGE, "'%s' is not a command", command);
    const char *const shell[] = {"/bin/sh", "-c", command};
    side->argv.count = needs_shell ? 0 : side->argv.count;
    for (size_t i = 0; needs_shell && i < PK_COUNT(shell); i++)
        if (!pk_vec_push(&side->argv, shell[i], err))
            return false;
    return pk_vec_push(&side->argv, NULL, err);
}

bool pk_rounds_init(struct pk_rounds *pairing, const char *base, const char *new, const struct pk_record_options *what,
                    bool together, struct pk_error *err) {
    pairing->together = together;
    pairing->has_placeholder = strstr(base, PK_PLACEHOLDER);
    if (pairing->has_placeholder != (strstr(new, PK_PLACEHOLDER) != NULL))
        return pk_fail(err, PK_E_USAGE,
                       "only one command has " PK_PLACEHOLDER ", and two profilers' figures do not compare");
    return parse_command(&pairing->sides[PK_SIDE_BASE], base, &pairing->arena, err) &&
           parse_command(&pairing->sides[PK_SIDE_NEW], new, &pairing->arena, err) &&
           pk_recorder_init(&pairing->recorder, what, err);
}

static bool start_profiler(struct pk_rounds *pairing, const char *name, const struct pk_launch *launch,
                           struct pk_recording *recording, struct pk_error *err) {
    pk_string_list argv = {0};
    *recording = (struct pk_recording){0};
    bool ok = pk_placeholder_new(&pairing->arena, name, &recording->path, err);
    for (const char *const *word = launch->argv; ok && *word; word++) {
        const char *filled = pk_placeholder_fill(&pairing->arena, *word, recording->path);
        ok = filled ? pk_vec_push(&argv, filled, err) : pk_fail_memory(err);
    }
    ok = ok && pk_vec_push(&argv, NULL, err) &&
         pk_child_start(&(struct pk_child){.argv = argv.items,
                                           .variables = (const char *[]){NULL},
                                           .stdin_fd = launch->stdin_fd,
                                           .stdout_fd = launch->stdout_fd},
                        &recording->pid, err);
    pk_vec_free(&argv);
    return ok;
}

static bool wait_for_profiler(struct pk_recording *recording, struct pk_error *err) {
    int status = 0;
    bool ok = pk_child_wait(recording->pid, &status, err);
    recording->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return ok;
}

/* Every run reads the same input: our own if that is a file, through a description of its own, and otherwise none. */
static bool start(struct pk_rounds *pairing, int side, struct pk_recording *recording, struct pk_error *err) {
    int64_t offset = pairing->recorder.stdin_offset;
    struct pk_launch launch = {.argv = pairing->sides[side].argv.items,
                               .stdin_fd = open(offset >= 0 ? "/proc/self/fd/0" : "/dev/null", O_RDONLY | O_CLOEXEC),
                               .stdout_fd = open("/dev/null", O_WRONLY | O_CLOEXEC)};
    bool ok =
        launch.stdin_fd >= 0 && launch.stdout_fd >= 0 && (offset <= 0 || lseek(launch.stdin_fd, offset, SEEK_SET) >= 0);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    ok = (ok || pk_fail_errno(err, "cannot set up the input and output of '%s'", pairing->sides[side].command)) &&
         pk_vec_push(&pairing->sides[side].launches_ns, (int64_t)now.tv_sec * 1000000000 + now.tv_nsec, err) &&
         (pairing->has_placeholder
              ? start_profiler(pairing, side == PK_SIDE_BASE ? "base" : "new", &launch, recording, err)
              : pk_scratch_path(side == PK_SIDE_BASE ? "base.pkp" : "new.pkp", &launch.path, err) &&
                    pk_recorder_start(&pairing->recorder, &launch, recording, err));
    if (launch.stdin_fd >= 0)
        close(launch.stdin_fd);
    if (launch.stdout_fd >= 0)
        close(launch.stdout_fd);
    return ok;
}

static bool finish(struct pk_rounds *pairing, int side, struct pk_recording *recording, struct pk_error *err) {
    struct pk_rounds_side *contestant = &pairing->sides[side];
    bool ok = pairing->has_placeholder ? wait_for_profiler(recording, err) : pk_recording_wait(recording, err);
    if (pk_child_interruption())
        return pk_fail(err, PK_E_USAGE, "interrupted; nothing was stored");
    if (ok && recording->status)
        return pk_fail(err, PK_E_USAGE,
                       "'%s' ended with status %d in repeat %zu, so nothing was stored. If that is "
                       "normal for it, add '|| true'",
                       contestant->command, recording->status, contestant->paths.count + 1);
    if (ok && pairing->has_placeholder && !pk_placeholder_find(&pairing->arena, &recording->path, err))
        return pk_wrap(err, "'%s', repeat %zu", contestant->command, contestant->paths.count + 1);
    return ok && pk_vec_push(&contestant->paths, recording->path, err);
}

static bool run_together(struct pk_rounds *pairing, int first, struct pk_error *err) {
    cpu_set_t allowed, one;
    int core = sched_getcpu();
    CPU_ZERO(&one);
    CPU_SET((size_t)core, &one);
    if (core < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0 || sched_setaffinity(0, sizeof one, &one) != 0)
        return pk_fail_errno(err, "--together: cannot keep the commands on one core");
    struct pk_recording recordings[2];
    int started = 0;
    while (started < 2 && start(pairing, first ^ started, &recordings[started], err))
        started++;
    sched_setaffinity(0, sizeof allowed, &allowed);
    bool ok = started == 2;
    struct pk_error later; /* the first error is the one to report */
    for (int i = 0; i < started; i++)
        ok &= finish(pairing, first ^ i, &recordings[i], ok ? err : &later);
    return ok;
}

bool pk_rounds_next(struct pk_rounds *pairing, struct pk_error *err) {
    /* The order alternates, so that neither a steady drift nor going first favours a side. */
    int first = pairing->sides[0].paths.count % 2 ? PK_SIDE_NEW : PK_SIDE_BASE;
    if (pairing->together)
        return run_together(pairing, first, err);
    struct pk_recording recording;
    return start(pairing, first, &recording, err) && finish(pairing, first, &recording, err) &&
           start(pairing, !first, &recording, err) && finish(pairing, !first, &recording, err);
}

void pk_rounds_fini(struct pk_rounds *pairing) {
    for (int side = 0; side < 2; side++) {
        pk_vec_free(&pairing->sides[side].argv);
        pk_vec_free(&pairing->sides[side].paths);
        pk_vec_free(&pairing->sides[side].launches_ns);
    }
    pk_recorder_fini(&pairing->recorder);
    pk_arena_fini(&pairing->arena);
}
