#include "cli/batches.h"
#include "cli/output.h"
#include "cli/recorder.h"
#include "cli/scratch.h"
#include "record/attach/attach.h"

#include <errno.h>
#include <inttypes.h>

struct args {
    struct pk_record_options what;
    struct pk_destination destination;
    uint64_t repeat;
    const char *output, *pause, *resume;
};

static const struct pk_option cpu_option[] = {PK_CPU_OPTION(offsetof(struct args, what.cpu), "100"), {0}};

static const struct pk_option options[] = {
    {.name = "pid",
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct args, what.pid),
     .value = "PID",
     .least = 1,
     .most = INT32_MAX,
     .help = "record a running process, until --duration, Ctrl-C or its exit"},
    {.name = "repeat",
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct args, repeat),
     .value = "N",
     .fallback = "1",
     .least = 1,
     .most = 100000,
     .help = "run the command N times, so that diff knows how runs vary"},
    {.name = "output",
     .letter = 'o',
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct args, output),
     .value = "FILE",
     .help = "write a .pkp file and store nothing; repeats are numbered"},
    {.name = "paused",
     .kind = PK_OPT_FLAG,
     .offset = offsetof(struct args, what.paused),
     .help = "start the command without sampling it yet"},
    {.name = "resume",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct args, resume),
     .value = "FILE",
     .help = "start sampling in the program that is writing FILE"},
    {.name = "pause",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct args, pause),
     .value = "FILE",
     .help = "stop sampling in the program that is writing FILE"},
    {0},
};

static bool set_paused(const char *path, bool paused, struct pk_error *err) {
    struct pk_pkp_file file = {0};
    errno = pk_pkp_file_open(&file, path);
    if (errno)
        return errno == EINVAL ? pk_fail(err, PK_E_FORMAT, "%s is not a .pkp file", path)
                               : pk_fail_errno(err, "cannot open %s", path);
    struct pkp_header *header = file.header;
    bool over = header->finish_ns || header->failure ||
                (header->duration_ns && pk_os_clock_ns(CLOCK_MONOTONIC) - header->start_ns > header->duration_ns);
    if (!over && paused)
        header->control |= PKP_PAUSED | PKP_WAS_PAUSED;
    else if (!over)
        header->control &= ~(uint32_t)PKP_PAUSED;
    pk_pkp_file_close(&file);
    return !over || pk_fail(err, PK_E_USAGE, "%s: that recording has ended", path);
}

/* What one `record` has done so far. */
struct job {
    struct pk_cli *cli;
    const struct args *args;
    struct pk_recorder recorder;
    pk_string_list paths;
    const char *program;
    bool delivered;
};

/* out.pkp becomes out.1.pkp, out.2.pkp and so on. */
static bool output_path(struct job *job, uint64_t number, const char **path, struct pk_error *err) {
    *path = job->args->output;
    if (!*path || job->args->repeat == 1)
        return true;
    size_t stem = strlen(*path) - (pk_text_ends(pk_text_of(*path), ".pkp") ? strlen(".pkp") : 0);
    *path = pk_arena_printf(&job->recorder.arena, "%.*s.%" PRIu64 "%s", (int)stem, *path, number, *path + stem);
    return *path || pk_fail_memory(err);
}

static bool deliver(struct job *job, struct pk_error *err) {
    job->delivered = true;
    for (size_t i = 0; job->args->output && i < job->paths.count; i++)
        pk_cli_say("wrote %s", job->paths.items[i]);
    struct pk_batch batch = {.destination = job->args->destination,
                             .fallback_name = job->program,
                             .fallback_kind = PK_RUN_REPEATS,
                             .paths = job->paths.items,
                             .path_count = job->paths.count};
    return job->args->output || pk_cli_import(job->cli, &batch, 1, err);
}

static bool record_once(struct job *job, uint64_t number, struct pk_error *err) {
    struct pk_launch launch = {.argv = job->cli->operands.items};
    struct pk_recording recording;
    if (!output_path(job, number, &launch.path, err) || !pk_vec_reserve(&job->paths, number, err) ||
        !pk_recorder_start(&job->recorder, &launch, &recording, err))
        return false;
    job->paths.items[job->paths.count++] = recording.path;
    if (job->args->what.paused)
        pk_cli_say("paused; to start sampling: profkit record --resume=%s", recording.path);
    bool ok = true;
    if (number == job->args->repeat && pk_recording_outlasts_duration(&recording)) {
        ok = deliver(job, err);
        pk_cli_say("the recording has ended; %s runs on", recording.program);
    }
    struct pk_error later;
    ok = pk_recording_wait(&recording, ok ? err : &later) && ok;
    job->cli->status = recording.status;
    return ok;
}

static bool record_all(struct job *job, struct pk_error *err) {
    uint64_t repeat = job->args->repeat;
    if (repeat > 1 && job->recorder.stdin_is_pipe)
        pk_cli_say("warning: standard input is a pipe, which cannot be rewound for the next repeat; use < FILE");
    for (uint64_t number = 1; number <= repeat; number++) {
        pk_recorder_rewind_stdin(&job->recorder);
        if (!record_once(job, number, err))
            return false;
        if (number < repeat && !job->cli->status && pk_child_interruption())
            job->cli->status = 128 + pk_child_interruption();
        if (!job->cli->status || repeat == 1)
            continue;
        /* A repeat that did other work than the rest would spoil their mean. */
        bool dropped = number > 1 && !job->args->output && !job->delivered;
        job->paths.count -= dropped;
        pk_cli_say("stopping: repeat %" PRIu64 " of %" PRIu64 " ended with status %d%s", number, repeat,
                   job->cli->status, dropped ? ", and is left out" : "");
        break;
    }
    return job->delivered || deliver(job, err);
}

static bool record_process(struct job *job, struct pk_error *err) {
    const struct pk_record_options *what = &job->args->what;
    const char *path = job->args->output;
    static struct pk_attachment attachment;
    if ((!path && !pk_scratch_path("recording.pkp", &path, err)) || !pk_vec_push(&job->paths, path, err) ||
        !pk_attachment_start(&attachment, (pid_t)what->pid, path, &job->recorder.settings, job->recorder.library, err))
        return false;
    job->program = attachment.name;
    pk_cli_say("recording %s (%" PRIu64 ")%s%s; Ctrl-C ends it", job->program, what->pid, what->duration ? " for " : "",
               what->duration ? what->duration : "");
    if (what->paused)
        pk_cli_say("paused; to start sampling: profkit record --resume=%s", path);
    if (!pk_attachment_wait(&attachment, err))
        pk_cli_say("warning: %s", err->text);
    if (attachment.has_ended)
        pk_cli_say("%s has ended", job->program);
    return deliver(job, err);
}

static bool check(struct pk_cli *cli, const struct args *args, struct pk_error *err) {
    const struct pk_destination *to = &args->destination;
    if (args->what.pid && (cli->operands.count || args->repeat > 1))
        return pk_fail(err, PK_E_USAGE,
                       "--pid records a process that runs already, so it takes no command or --repeat");
    if (!args->what.pid && !cli->operands.count)
        return pk_fail(err, PK_E_USAGE, "record needs a command, as in: profkit record -- ./app input.txt; or --pid");
    const char *first = args->what.pid ? "" : cli->operands.items[0];
    if (strcmp(first, "exact") == 0 || pk_is_digit(first[0])) {
        struct pk_error missing;
        if (!pk_child_check(first, &missing))
            return pk_fail(err, PK_E_USAGE, "%.500s. A value for --cpu, --wall or --heap needs '=', as in --%s=%.50s",
                           missing.text, first[0] == 'e' ? "heap" : "cpu", first);
    }
    if (args->output && (to->name || to->replace || to->append || to->kind || to->tags.count))
        return pk_fail(err, PK_E_USAGE, "-o stores no run, so give --name and its kin to `profkit import` instead");
    if (args->output && strcmp(args->output, "-") == 0)
        return pk_fail(err, PK_E_USAGE, "-o needs a file: a recording cannot go to standard output");
    return args->output ? pk_output_check_spares_store(args->output, cli->store_path, err)
                        : pk_cli_check_destination(cli, to, err);
}

static bool run(struct pk_cli *cli, void *parsed, struct pk_error *err) {
    const struct args *args = parsed;
    if ((args->pause || args->resume) && (cli->operands.count || (args->pause && args->resume)))
        return pk_fail(err, PK_E_USAGE, "--pause and --resume each act alone, on a recording that is running");
    if (args->pause || args->resume)
        return set_paused(args->pause ? args->pause : args->resume, args->pause, err);
    struct job job = {
        .cli = cli, .args = args, .program = cli->operands.count ? pk_base_name(cli->operands.items[0]) : NULL};
    bool ok = check(cli, args, err) && pk_recorder_init(&job.recorder, &args->what, err) &&
              (args->what.pid ? record_process(&job, err) : record_all(&job, err));
    if (!ok && cli->status) { /* the command's own failure is still passed on */
        pk_cli_say("profkit: %s", err->text);
        ok = true;
    }
    pk_vec_free(&job.paths);
    pk_recorder_fini(&job.recorder);
    return ok;
}

const struct pk_command pk_command_record = {
    .name = "record",
    .operands = "-- COMMAND...",
    .summary = "record the CPU time and memory of a command, or of a running process",
    .details = "Works on any program, and follows its threads and child processes. With none of "
               "--cpu, --wall and --heap, it records CPU and heap. The recording is kept also when the program is "
               "killed, and the exit status is the program's. A running process, a static program and a Go program are "
               "recorded from outside, with page faults in place of the heap. --pid --heap loads the sampler.",
    .examples = "profkit record -- sqlite3 :memory: < workload.sql\n"
                "profkit record --heap=exact -- ./app  # every allocation\n"
                "profkit record --pid=1234 --duration=30s  # a running process; no code is loaded\n"
                "profkit record --name=before --cpu=1000 --repeat=5 -- ./benchmark\n"
                "profkit record --paused -o server.pkp -- ./server  # then --resume=server.pkp and --pause=server.pkp",
    .max_operands = PK_ANY_NUMBER,
    .traits = PK_RECORDS | PK_RUNS_PROGRAM,
    .args_bytes = sizeof(struct args),
    .options = {{cpu_option, 0, NULL},
                {pk_record_options, offsetof(struct args, what), NULL},
                {options, 0, NULL},
                {pk_destination_options, offsetof(struct args, destination), NULL}},
    .run = run,
};
