#include "cli/pair.h"
#include "render/text/annotation.h"
#include "report/diff/views.h"

#include <unistd.h>

struct list_args {
    struct pk_query query;
    struct pk_base_args base;
    pk_string_list source_dirs;
    uint64_t context;
};

static const struct pk_option list_options[] = {
    {.name = "source-dir",
     .kind = PK_OPT_LIST,
     .offset = offsetof(struct list_args, source_dirs),
     .value = "DIR",
     .help = "look for source files here first"},
    {.name = "context",
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct list_args, context),
     .value = "N",
     .fallback = "4",
     .help = "lines to show around each line that has weight"},
    {0},
};

static bool run_list(struct pk_cli *cli, void *parsed, struct pk_error *err) {
    struct list_args *args = parsed;
    if (args->query.group && strcmp(args->query.group, "line") != 0)
        return pk_fail(err, PK_E_USAGE, "list always groups by line. For --group=%s, use top with --focus",
                       args->query.group);
    for (size_t i = 0; i < args->source_dirs.count; i++)
        if (access(args->source_dirs.items[i], X_OK) != 0)
            return pk_fail_errno(err, "--source-dir=%s", args->source_dirs.items[i]);
    args->query.group = "line";
    for (size_t i = 0; i < args->query.trim_path.count; i++)
        if (!pk_vec_push(&args->source_dirs, args->query.trim_path.items[i], err))
            return false;

    struct pk_cli_versus versus = {0};
    struct pk_annotation annotation = {0};
    struct pk_notes source_notes = {0};
    bool is_csv = cli->style.format == PK_FORMAT_CSV;
    bool ok =
        pk_cli_open_versus(cli, &args->base, pk_cli_operand(cli, 1), &args->query, &versus, err) &&
        (versus.diff ? pk_diff_annotation(versus.diff->pair, pk_cli_operand(cli, 0), &annotation, err)
                     : pk_annotation_build(pk_one_side(versus.selection), pk_cli_operand(cli, 0), &annotation, err)) &&
        pk_annotation_add_source(&annotation, &args->source_dirs, args->context,
                                 is_csv        ? &source_notes
                                 : versus.diff ? &versus.diff->notes
                                               : &versus.selection->notes,
                                 err);
    if (ok) {
        pk_cli_say_notes(&source_notes);
        pk_render_annotation(cli->out, &cli->style, versus.selection, &annotation, versus.diff);
    }
    pk_notes_fini(&source_notes);
    pk_annotation_fini(&annotation);
    pk_cli_versus_fini(&versus);
    return ok;
}

const struct pk_command pk_command_list = {
    .name = "list",
    .operands = "FUNCTION [RUN]",
    .summary = "show a function's source lines with their weights",
    .details = "FUNCTION is a name, or a part that only one name has. A line's cum includes the calls made from it, "
               "inlined or not. Without the source file, the line numbers and weights are still shown.",
    .examples = "profkit list parse_row\n"
                "profkit list main.wrap heap.pb.gz --by=bytes --source-dir=src\n"
                "profkit list parse_row v2 --base=v1",
    .min_operands = 1,
    .max_operands = 2,
    .formats = PK_TABLE_FORMATS,
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct list_args),
    .options = {{list_options, 0, NULL},
                PK_QUERY_OPTIONS(struct list_args, query),
                PK_BASE_OPTIONS(struct list_args, base)},
    .run = run_list,
};
