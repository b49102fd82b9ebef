#include "cli/runs.h"
#include "render/text/summary.h"

struct info_args {
    struct pk_query query;
    const char *limit;
};

static const struct pk_option options[] = {
    {.name = "limit",
     .letter = 'n',
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct info_args, limit),
     .value = "N",
     .help = "rows in each section; 0 for all. By default, as many as fit a screen"},
    {0},
};

static bool run_info(struct pk_cli *cli, void *raw_args, struct pk_error *err) {
    struct info_args *args = raw_args;
    args->query.hide_wrappers |= !args->query.keep_wrappers;
    uint64_t limit = PK_SUMMARY_FIT;
    struct pk_text digits = pk_text_of(args->limit ? args->limit : "");
    if (args->limit && (!pk_text_take_decimal(&digits, &limit) || digits.length))
        return pk_fail(err, PK_E_USAGE, "--limit needs a whole number, not '%s'", args->limit);
    struct pk_run *run = NULL;
    struct pk_summary summary = {0};
    bool ok = pk_cli_open_run(cli, pk_cli_operand(cli, 0), &run, err) &&
              pk_summary_build(run, &args->query, limit, &summary, err);
    if (ok && cli->style.format == PK_FORMAT_CSV)
        pk_cli_say_notes(&summary.notes);
    if (ok)
        pk_render_summary(cli->out, &cli->style, &summary);
    pk_summary_fini(&summary);
    pk_run_free(run);
    return ok;
}

const struct pk_command pk_command_info = {
    .name = "info",
    .operands = "[RUN]",
    .summary = "sum up a run on one screen",
    .details =
        "Shows each measure's total and the costliest functions. Where the run knows them, it adds what was lost, who "
        "held the resident memory and the heap's peak, what was never freed, what rises steadily, temporaries, "
        "survival rates, counters and marks. It hides the program's own allocation wrappers, unless --keep-wrappers.",
    .examples = "profkit info\n"
                "profkit info heaptrack.app.1234.zst --group=line\n"
                "profkit info --from=10s --to=60s  # leave out the start-up\n"
                "profkit info --json",
    .max_operands = 1,
    .formats = PK_TABLE_FORMATS,
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct info_args),
    .options = {PK_QUERY_OPTIONS(struct info_args, query), {.rows = options}},
    .run = run_info,
};
