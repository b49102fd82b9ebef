#include "cli/pair.h"
#include "render/text/reports.h"
#include "report/diff/views.h"

struct tree_args {
    struct pk_query query;
    struct pk_base_args base;
    struct pk_outline_options outline;
};

static const struct pk_option options[] = {
    {.name = "limit",
     .letter = 'n',
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct tree_args, outline.limit),
     .value = "N",
     .fallback = "50",
     .help = "show the N heaviest calls; 0 for all"},
    {.name = "depth",
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct tree_args, outline.depth),
     .value = "N",
     .help = "show N levels at most"},
    {.name = "inverted",
     .kind = PK_OPT_FLAG,
     .offset = offsetof(struct tree_args, outline.inverted),
     .help = "start at the leaves, and show their callers beneath"},
    {0},
};

static bool run_tree(struct pk_cli *cli, void *raw_args, struct pk_error *err) {
    const struct tree_args *args = raw_args;
    struct pk_cli_versus versus = {0};
    struct pk_outline outline = {0};
    bool ok = pk_cli_open_versus(cli, &args->base, pk_cli_operand(cli, 0), &args->query, &versus, err) &&
              (versus.diff ? pk_diff_outline(versus.diff, args->outline, &outline, err)
                           : pk_outline_build(versus.selection, args->outline, &outline, err));
    if (ok)
        pk_render_outline(cli->out, &cli->style, &outline, versus.diff);
    pk_outline_fini(&outline);
    pk_cli_versus_fini(&versus);
    return ok;
}

const struct pk_command pk_command_tree = {
    .name = "tree",
    .operands = "[RUN]",
    .summary = "show the heaviest paths of the call tree",
    .examples = "profkit tree\n"
                "profkit tree --by=bytes --inverted --depth=4\n"
                "profkit tree --group=thread --limit=200\n"
                "profkit tree v2 --base=v1",
    .max_operands = 1,
    .formats = PK_TABLE_FORMATS,
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct tree_args),
    .options = {PK_QUERY_OPTIONS(struct tree_args, query), {.rows = options}, PK_BASE_OPTIONS(struct tree_args, base)},
    .run = run_tree,
};
