#include "cli/pair.h"
#include "render/text/reports.h"
#include "report/diff/views.h"

struct callers_args {
    struct pk_query query;
    struct pk_base_args base;
    uint64_t limit;
};

static const struct pk_option options[] = {
    {.name = "limit",
     .letter = 'n',
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct callers_args, limit),
     .value = "N",
     .fallback = "20",
     .help = "callers, and callees, to show; 0 for all"},
    {0},
};

static bool run_callers(struct pk_cli *cli, void *raw_args, struct pk_error *err) {
    const struct callers_args *args = raw_args;
    struct pk_cli_versus versus = {0};
    struct pk_callers callers = {0};
    bool ok = pk_cli_open_versus(cli, &args->base, pk_cli_operand(cli, 1), &args->query, &versus, err) &&
              (versus.diff ? pk_diff_callers(versus.diff->pair, pk_cli_operand(cli, 0), args->limit, &callers, err)
                           : pk_callers_build(pk_one_side(versus.selection), pk_cli_operand(cli, 0), args->limit,
                                              &callers, err));
    if (ok)
        pk_render_callers(cli->out, &cli->style, &callers, versus.diff);
    pk_callers_fini(&callers);
    pk_cli_versus_fini(&versus);
    return ok;
}

const struct pk_command pk_command_callers = {
    .name = "callers",
    .operands = "FUNCTION [RUN]",
    .summary = "show what calls a function, and what it calls",
    .details = "FUNCTION is a name, or a part that only one name has.",
    .examples = "profkit callers main.wrap --by=bytes\n"
                "profkit callers parse cpu.pb.gz\n"
                "profkit callers libz --group=module\n"
                "profkit callers parse v2 --base=v1",
    .min_operands = 1,
    .max_operands = 2,
    .formats = PK_TABLE_FORMATS,
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct callers_args),
    .options = {PK_QUERY_OPTIONS(struct callers_args, query),
                {.rows = options},
                PK_BASE_OPTIONS(struct callers_args, base)},
    .run = run_callers,
};
