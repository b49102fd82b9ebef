#include "cli/batches.h"
#include "cli/pair.h"
#include "cli/placeholder.h"
#include "cli/rounds.h"
#include "ingest/import.h"
#include "report/stats/looks.h"

#include <unistd.h>

static const struct pk_note_kind shared_core = {
    "compare.shared-core", PK_NOTE_CAUTION,
    .wording = "The commands ran at the same time on one core. That misleads if they share files or ports, or "
               "compete for cache."};
static const struct pk_note_kind try_together = {
    "compare.try-together", PK_NOTE_CAUTION,
    .wording = "Raise --max-repeat, or try --together, which cancels most of a busy machine's noise."};

enum { FIRST_LOOK = 5, USUAL_LAST_LOOK = 40, MOST_REPEATS = 10000 };

/* Faster than in `record`: a comparison wants every sample that a short run can give. */
#define USUAL_HZ "1000"

struct compare_args {
    struct pk_record_options what;
    struct pk_destination destination;
    struct pk_query query;
    struct pk_diff_options options;
    uint64_t repeat, max_repeat, limit;
    bool together;
};

struct job {
    struct pk_cli *cli;
    const struct compare_args *args;
    struct pk_rounds pairing;
    struct pk_run *runs[2];         /* what has been recorded so far, to decide when to stop */
    struct pk_batch batches[2];     /* the base's, then the new one's, which so becomes the newest run */
    struct pk_diff_options options; /* of the latest look */
    struct pk_arena arena;
};

static bool plan_batches(struct job *job, struct pk_error *err) {
    for (size_t i = 0; i < 2; i++) {
        const struct pk_rounds_side *contestant = &job->pairing.sides[i ? PK_SIDE_NEW : PK_SIDE_BASE];
        const char *name = job->args->destination.name, *suffix = i ? "new" : "base";
        bool same_programs = strcmp(job->pairing.sides[0].program, job->pairing.sides[1].program) == 0;
        const char *chosen = !name && !same_programs
                                 ? contestant->program
                                 : pk_arena_printf(&job->arena, "%s-%s", name ? name : contestant->program, suffix);
        if (!chosen)
            return pk_fail_memory(err);
        struct pk_batch *batch = &job->batches[i];
        *batch = (struct pk_batch){.destination = job->args->destination,
                                   .fallback_name = chosen,
                                   .fallback_kind = PK_RUN_REPEATS,
                                   .is_repeatable = true};
        batch->destination.name = name ? chosen : NULL;
        struct pk_run **run = &job->runs[i ? PK_SIDE_NEW : PK_SIDE_BASE];
        if (!pk_cli_check_destination(job->cli, &batch->destination, err) || !pk_run_new(PK_RUN_REPEATS, run, err) ||
            !pk_run_string(*run, pk_text_of(chosen), &(*run)->name, err))
            return false;
    }
    return true;
}

static bool catch_up(struct job *job, struct pk_error *err) {
    for (int side = 0; side < 2; side++) {
        const pk_string_list *paths = &job->pairing.sides[side].paths;
        for (size_t i = job->runs[side]->profiles.count; i < paths->count; i++)
            if (!pk_import_file(job->runs[side], paths->items[i], &job->cli->import, err) ||
                !pk_run_set_property(job->runs[side], PK_PROPERTY_LAUNCH, job->pairing.sides[side].launches_ns.items[i],
                                     err))
                return pk_wrap(err, "'%s', repeat %zu", job->pairing.sides[side].command, i + 1);
        if (!pk_run_validate(job->runs[side], err))
            return false;
    }
    return true;
}

/* What a look at the recordings so far finds. */
struct finding {
    bool settled;
    bool exact; /* more repeats would only give the same figures */
};

static bool look(struct job *job, struct finding *found, struct pk_error *err) {
    struct pk_diff_pair pair = {0};
    struct pk_diff diff = {0};
    bool ok = catch_up(job, err) &&
              pk_diff_pair_select(job->runs[PK_SIDE_BASE], job->runs[PK_SIDE_NEW], &job->args->query, &job->options,
                                  &pair, err) &&
              pk_diff_build(&pair, &diff, err);
    if (ok && job->args->together && (pair.sides[0].type->is_waiting || strcmp(pair.per, " per second") == 0))
        ok = pk_fail(err, PK_E_USAGE,
                     "under --together each command waits for the other, so elapsed time means nothing");
    found->settled = !diff.repeats_needed;
    found->exact = pair.sides[0].accuracy == PK_EXACT && pair.sides[1].accuracy == PK_EXACT && pair.model.assumed == 0;
    pk_diff_fini(&diff);
    pk_diff_pair_fini(&pair);
    return ok;
}

static bool record_until_settled(struct job *job, uint32_t first, uint32_t last, struct pk_error *err) {
    for (uint32_t repeats = 1;; repeats++) {
        if (!pk_rounds_next(&job->pairing, err))
            return false;
        double alpha = pk_look_alpha(repeats, first, last);
        job->options.look_alpha = alpha > 0 ? alpha : PK_DIFF_ALPHA;
        /* The first pair is always looked at, so that a bad request fails early and exact counts end at once. */
        struct finding found = {0};
        if ((repeats == 1 || (alpha > 0 && repeats < last)) && !look(job, &found, err))
            return false;
        if (repeats == last || (alpha > 0 ? found.settled : found.exact && !job->args->repeat))
            return true;
        if (alpha > 0 && isatty(STDERR_FILENO))
            pk_cli_say("cannot tell after %u repeats; going on, to at most %u", repeats, last);
    }
}

static bool store_and_show(struct job *job, struct pk_error *err) {
    for (size_t i = 0; i < 2; i++) {
        const struct pk_rounds_side *contestant = &job->pairing.sides[i ? PK_SIDE_NEW : PK_SIDE_BASE];
        job->batches[i].paths = contestant->paths.items;
        job->batches[i].path_count = contestant->paths.count;
        job->batches[i].launches_ns = contestant->launches_ns.items;
    }
    struct pk_cli_pair opened = {0};
    struct pk_diff diff = {0};
    bool ok = pk_cli_import(job->cli, job->batches, 2, err) &&
              pk_cli_open_pair(job->cli, job->batches[0].stored.text, job->batches[1].stored.text, &job->args->query,
                               &job->options, &opened, err) &&
              pk_diff_build(&opened.pair, &diff, err) &&
              (!job->args->together || pk_notes_put(&diff.notes, &shared_core, NULL, err)) &&
              (!diff.repeats_needed || job->args->together || opened.pair.sides[0].type->clock != PK_TIMES_CPU ||
               pk_notes_put(&diff.notes, &try_together, NULL, err));
    if (ok)
        pk_cli_show_diff(job->cli, &diff, job->args->limit);
    pk_diff_fini(&diff);
    pk_cli_pair_fini(&opened);
    return ok;
}

static struct pk_record_options what_to_record(const struct compare_args *args) {
    struct pk_record_options what = args->what;
    bool has_mode = what.cpu || what.wall || what.heap || what.leaks;
    if (!has_mode && args->query.by && pk_measure_type(args->query.by)->clock == PK_TIMES_WALL)
        what.wall = "";
    else if (!has_mode && what.outside)
        what.cpu = "";
    else if (!has_mode)
        what.cpu = what.heap = "";
    if (what.cpu && !*what.cpu)
        what.cpu = USUAL_HZ;
    return what;
}

/* Each set of options concerns only one way to get the profiles. */
static bool check_source(struct job *job, struct pk_error *err) {
    const struct pk_record_options *what = &job->args->what;
    if (!job->pairing.has_placeholder)
        job->cli->import.type = job->cli->import.measure = NULL;
    else if (what->cpu || what->wall || what->heap || what->duration || what->leaks || what->suppressions ||
             what->locks || what->faults || what->outside)
        return pk_fail(err, PK_E_USAGE,
                       "with " PK_PLACEHOLDER
                       " the commands profile themselves, so the options for recording do not apply");
    return true;
}

static bool run_compare(struct pk_cli *cli, void *raw_args, struct pk_error *err) {
    const struct compare_args *args = raw_args;
    uint64_t last = args->max_repeat ? args->max_repeat : args->repeat ? args->repeat : USUAL_LAST_LOOK;
    uint64_t first = args->repeat ? args->repeat : last < FIRST_LOOK ? last : FIRST_LOOK;
    if (first > last || last > MOST_REPEATS)
        return pk_fail(err, PK_E_USAGE, "--repeat must be at most --max-repeat, and both at most %d", MOST_REPEATS);
    if (args->destination.kind && strcmp(args->destination.kind, "repeats") != 0)
        return pk_fail(err, PK_E_USAGE, "compare stores its runs as repeats, so --as=%s does not apply",
                       args->destination.kind);
    struct job job = {.cli = cli, .args = args, .options = args->options};
    struct pk_record_options what = what_to_record(args);
    bool ok =
        pk_rounds_init(&job.pairing, pk_cli_operand(cli, 0), pk_cli_operand(cli, 1), &what, args->together, err) &&
        check_source(&job, err) && plan_batches(&job, err) &&
        record_until_settled(&job, (uint32_t)first, (uint32_t)last, err);
    pk_run_free(job.runs[0]);
    pk_run_free(job.runs[1]);
    ok = ok && store_and_show(&job, err);
    pk_rounds_fini(&job.pairing);
    pk_arena_fini(&job.arena);
    return ok;
}

#define FIELD(name) offsetof(struct compare_args, name)

static const struct pk_option cpu_option[] = {PK_CPU_OPTION(FIELD(what.cpu), USUAL_HZ), {0}};

static const struct pk_option compare_options[] = {
    {.name = "max-repeat",
     .kind = PK_OPT_UINT,
     .offset = FIELD(max_repeat),
     .value = "N",
     .help = "give up after N repeats a side; 40 unless told"},
    {.name = "repeat",
     .kind = PK_OPT_UINT,
     .offset = FIELD(repeat),
     .value = "N",
     .help = "run each command exactly N times or, with --max-repeat, at least N times"},
    {.name = "together",
     .kind = PK_OPT_FLAG,
     .offset = FIELD(together),
     .help = "run both at once on one core, which cancels most noise; misleads if they share files or ports, or "
             "compete for cache"},
    {0},
};

const struct pk_command pk_command_compare = {
    .name = "compare",
    .operands = "'BASE COMMAND' 'NEW COMMAND'",
    .summary = "run two commands until it is clear which costs more",
    .details = "Records the commands in turn, adds repeats until it can tell, stores both runs and prints their diff, "
               "with the exit statuses of `diff`. The commands' output is discarded, and each must exit with status 0. "
               "--name=RUN stores RUN-base and RUN-new. With {profile} in the commands, any profiler serves: each run "
               "writes its own file there, in a format that `import` reads.",
    .examples = "profkit compare ./app-old ./app-new --by=cpu --fail-over=5%\n"
                "profkit compare './old input.txt' './new input.txt' --together  # on a busy machine\n"
                "profkit compare ./app-old ./app-new --heap=exact --by=bytes --fail-over=1%\n"
                "profkit compare './old -cpuprofile={profile}' './new -cpuprofile={profile}'",
    .min_operands = 2,
    .max_operands = 2,
    .formats = PK_TABLE_FORMATS,
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct compare_args),
    .options = {{compare_options, 0, NULL},
                {pk_limit_option, FIELD(limit), NULL},
                {pk_gate_options, FIELD(options), NULL},
                {pk_scale_options, FIELD(options), NULL},
                PK_QUERY_OPTIONS(struct compare_args, query),
                {cpu_option, 0, "Recording"},
                {pk_record_options, FIELD(what), "Recording"},
                {pk_destination_options, FIELD(destination), "Storing"}},
    .run = run_compare,
};
