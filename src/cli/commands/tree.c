#include "cli/runs.h"
#include "render/text/reports.h"

struct tree_args {
    struct pk_query query;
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
    struct pk_subject subject = {0};
    struct pk_outline outline = {0};
    bool ok = pk_cli_open_subject(cli, pk_cli_operand(cli, 0), &args->query, &subject, err) &&
              pk_outline_build(&subject.selection, args->outline, &outline, err);
    if (ok)
        pk_render_outline(cli->out, &cli->style, &outline);
    pk_outline_fini(&outline);
    pk_subject_fini(&subject);
    return ok;
}

const struct pk_command pk_command_tree = {
    .name = "tree",
    .operands = "[RUN]",
    .summary = "show the heaviest paths of the call tree",
    .examples = "profkit tree\n"
                "profkit tree --by=bytes --inverted --depth=4\n"
                "profkit tree --group=thread --limit=200",
    .max_operands = 1,
    .formats = PK_TABLE_FORMATS,
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct tree_args),
    .options = {PK_QUERY_OPTIONS(struct tree_args, query), {.rows = options}},
    .run = run_tree,
};
