#include "render/export/export.h"
#include "cli/runs.h"

struct export_args {
    struct pk_query query;
};

static bool has_threads(const struct pk_run *run) {
    pk_string_id key = pk_strtab_find(&run->strings, pk_text_of(PK_LABEL_THREAD));
    for (pk_labels_id id = 1; key && id < run->label_sets.count; id++)
        if (pk_run_find_label(run, id, key))
            return true;
    return false;
}

static bool write_export(struct pk_cli *cli, struct pk_run *run, struct pk_query query, struct pk_export *exported,
                         struct pk_error *err) {
    if (cli->style.format == PK_FORMAT_PPROF)
        return pk_export_whole(run, &query, exported, err) && pk_render_pprof(cli->out, exported, err);
    if (cli->style.format == PK_FORMAT_CALLGRIND)
        return pk_export_whole(run, &query, exported, err) && pk_render_callgrind(cli->out, exported, err);
    if (cli->style.format == PK_FORMAT_FOLDED)
        return pk_export_named(run, &query, exported, err) && pk_render_folded(cli->out, exported, err);
    if (!pk_query_group(run, &query) && has_threads(run))
        query.group = "thread";
    return pk_export_named(run, &query, exported, err) && pk_render_speedscope(cli->out, exported, err);
}

static bool run_export(struct pk_cli *cli, void *parsed, struct pk_error *err) {
    const struct export_args *args = parsed;
    struct pk_run *run = NULL;
    struct pk_export exported = {0};
    bool ok =
        pk_cli_open_run(cli, pk_cli_operand(cli, 0), &run, err) && write_export(cli, run, args->query, &exported, err);
    if (ok)
        pk_cli_say_notes(&exported.notes);
    pk_export_fini(&exported);
    pk_run_free(run);
    return ok;
}

const struct pk_command pk_command_export = {
    .name = "export",
    .operands = "[RUN]",
    .summary = "write a run as pprof, folded stacks, speedscope or callgrind",
    .details = "The filters apply first. pprof holds every measure, with labels, lines and inlined frames, and --by "
               "names its default. So does callgrind, for KCachegrind, without labels. Folded stacks and speedscope "
               "hold the one measure; there --group names the frames, "
               "and a group of labels becomes the root frame or a profile of its own.",
    .examples = "profkit export perf.data -o cpu.pb.gz\n"
                "profkit export --format=folded --by=bytes --focus=parse | flamegraph.pl > out.svg\n"
                "profkit export --format=speedscope > run.speedscope.json\n"
                "profkit export -o callgrind.out.run",
    .max_operands = 1,
    .formats = "pprof|folded|speedscope|callgrind",
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct export_args),
    .options = {PK_QUERY_OPTIONS(struct export_args, query)},
    .run = run_export,
};
