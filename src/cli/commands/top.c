#include "cli/runs.h"
#include "render/text/reports.h"

struct top_args {
    struct pk_query query;
    const char *sort;
    uint64_t limit;
};

static const struct pk_option options[] = {
    {.name = "sort",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct top_args, sort),
     .value = "COLUMN",
     .choices = "self|cum",
     .fallback = "self",
     .help = "order by a row's own weight, or with what it calls"},
    {0},
};

static bool run_top(struct pk_cli *cli, void *raw_args, struct pk_error *err) {
    const struct top_args *args = raw_args;
    struct pk_subject subject = {0};
    struct pk_top top = {0};
    struct pk_top_options wanted = {.limit = args->limit,
                                    .by_cum = strcmp(args->sort, "cum") == 0,
                                    .whole_numbers =
                                        cli->style.format == PK_FORMAT_JSON || cli->style.format == PK_FORMAT_CSV};
    bool ok = pk_cli_open_subject(cli, pk_cli_operand(cli, 0), &args->query, &subject, err) &&
              pk_top_build(&subject.selection, wanted, &top, err);
    if (ok)
        pk_render_top(cli->out, &cli->style, &top);
    pk_top_fini(&top);
    pk_subject_fini(&subject);
    return ok;
}

const struct pk_command pk_command_top = {
    .name = "top",
    .operands = "[RUN]",
    .summary = "list the costliest functions, lines, sizes or threads",
    .details = "Self is what a row costs by itself, and cum includes what it calls. Error is the 95% margin of a "
               "sampled figure.",
    .examples = "profkit top\n"
                "profkit top cpu.pb.gz --sort=cum --focus=parse\n"
                "profkit top --by=bytes --group=function,size\n"
                "profkit top --by=peak\n"
                "profkit top --by=growth --from=10s --to=60s\n"
                "profkit top --group=label:region --limit=0 --json",
    .max_operands = 1,
    .formats = PK_TABLE_FORMATS,
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct top_args),
    .options = {PK_QUERY_OPTIONS(struct top_args, query),
                {.rows = options},
                {pk_limit_option, offsetof(struct top_args, limit), NULL}},
    .run = run_top,
};
