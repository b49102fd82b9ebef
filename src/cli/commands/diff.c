#include "cli/pair.h"

struct diff_args {
    struct pk_query query;
    struct pk_diff_options options;
    uint64_t limit;
};

static bool run_diff(struct pk_cli *cli, void *untyped, struct pk_error *err) {
    const struct diff_args *args = untyped;
    struct pk_cli_pair opened = {0};
    struct pk_diff diff = {0};
    bool ok = pk_cli_open_pair(cli, pk_cli_operand(cli, 0), pk_cli_operand(cli, 1), &args->query, &args->options,
                               &opened, err) &&
              pk_diff_build(&opened.pair, &diff, err);
    if (ok)
        pk_cli_show_diff(cli, &diff, args->limit);
    pk_diff_fini(&diff);
    pk_cli_pair_fini(&opened);
    return ok;
}

const struct pk_command pk_command_diff = {
    .name = "diff",
    .operands = "BASE NEW",
    .summary = "what changed between two runs, and whether it is real",
    .details =
        "Says whether NEW regressed, improved or is unchanged, or that the data cannot tell, and where the change "
        "lies. Exact heap counts need one profile a side; times need repeats, which `profkit compare` records. "
        "With --fail-over the exit status is 0 if the change is within the limit, 1 if it is over, and 3 if that "
        "is uncertain.",
    .examples = "profkit diff before.pb.gz after.pb.gz\n"
                "profkit diff v1 v2 --by=bytes --fail-over=20MB\n"
                "profkit diff v1 v2 --fail-over=5% --format=markdown  # for a pull request\n"
                "profkit diff monday tuesday --per=120000,150000  # per request served",
    .min_operands = 2,
    .max_operands = 2,
    .formats = PK_TABLE_FORMATS,
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct diff_args),
    .options = {PK_QUERY_OPTIONS(struct diff_args, query),
                {pk_limit_option, offsetof(struct diff_args, limit), NULL},
                {pk_gate_options, offsetof(struct diff_args, options), NULL},
                {pk_scale_options, offsetof(struct diff_args, options), NULL}},
    .run = run_diff,
};
