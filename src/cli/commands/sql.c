#include "cli/runs.h"
#include "db/query.h"
#include "render/text/rows.h"

static bool run_sql(struct pk_cli *cli, void *args, struct pk_error *err) {
    (void)args;
    struct pk_rows rows = {.out = cli->out, .style = &cli->style};
    struct pk_result_sink sink = {.begin = pk_rows_begin, .row = pk_rows_add, .context = &rows};
    bool ok = pk_cli_open_store(cli, err) && pk_store_query(cli->store, pk_cli_operand(cli, 0), &sink, err);
    pk_rows_finish(&rows, ok);
    return ok;
}

const struct pk_command pk_command_sql = {
    .name = "sql",
    .operands = "QUERY",
    .summary = "query the store, read-only",
    .details = "The views are runs, tags, profiles, measures, functions, stacks, samples, frames, nodes, labels, notes "
               "and events. "
               "Each has a column `run`.",
    .examples =
        "profkit sql \"SELECT function, self FROM functions WHERE measure = 'cpu' ORDER BY self DESC LIMIT 5\"\n"
        "profkit sql \"SELECT stack, weight FROM stacks WHERE run = 'v1' AND measure = 'live'\" --format=csv\n"
        "profkit sql 'PRAGMA table_info(samples)'",
    .min_operands = 1,
    .max_operands = 1,
    .formats = PK_TABLE_FORMATS,
    .run = run_sql,
};
