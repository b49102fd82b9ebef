#include "render/draw/graph.h"
#include "base/io/file.h"
#include "cli/pair.h"
#include "cli/runs.h"
#include "record/child.h"
#include "render/text/diff_words.h"
#include "report/diff/pair.h"

#include <sys/wait.h>
#include <unistd.h>

enum { VERDICT_NAME_COLUMNS = 60 };

struct graph_args {
    struct pk_query query;
    struct pk_diff_options scale;
    const char *base, *title;
    uint64_t limit;
    double min_share;
};

static const struct pk_option options[] = {
    {.name = "base",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct graph_args, base),
     .value = "RUN",
     .help = "draw what changed since this run"},
    {.name = "limit",
     .letter = 'n',
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct graph_args, limit),
     .value = "N",
     .fallback = "30",
     .help = "boxes to draw; 0 for all, with every call"},
    {.name = "min-share",
     .kind = PK_OPT_REAL,
     .offset = offsetof(struct graph_args, min_share),
     .value = "PERCENT",
     .fallback = "0.5",
     .help = "leave out what has less of the total"},
    {.name = "title",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct graph_args, title),
     .value = "TEXT",
     .help = "the picture's heading"},
    {0},
};

/* Has Graphviz turn the memory output `dot` into the command's result. */
static bool lay_out(struct pk_cli *cli, struct pk_out *dot, struct pk_error *err) {
    enum pk_format format = cli->style.format;
    const char *argv[] = {"dot", format == PK_FORMAT_PNG ? "-Tpng" : format == PK_FORMAT_PDF ? "-Tpdf" : "-Tsvg", NULL};
    struct pk_child child = {.argv = argv, .variables = (const char *[]){NULL}, .stdout_fd = cli->out->fd};
    pid_t pid;
    int status = 0;
    bool ok = pk_out_flush(dot, err) && pk_file_scratch(&child.stdin_fd, err) &&
              pk_file_write_at(child.stdin_fd, dot->bytes.items, dot->bytes.count, 0, err) &&
              pk_child_start(&child, &pid, err) && pk_child_wait(pid, &status, err);
    if (child.stdin_fd > 0)
        close(child.stdin_fd);
    if (ok && WIFSIGNALED(status))
        return pk_fail(err, PK_E_IO, "Graphviz's dot was stopped: %s", strsignal(WTERMSIG(status)));
    return ok && (!status || pk_fail(err, PK_E_IO, "Graphviz's dot failed with status %d", WEXITSTATUS(status)));
}

static bool draw(struct pk_cli *cli, const struct graph_args *args, const struct pk_calltree *calltree,
                 struct pk_graph_spec spec, struct pk_error *err) {
    struct pk_graph graph = {0};
    struct pk_out dot = {0};
    bool is_dot = cli->style.format == PK_FORMAT_DOT;
    spec.graph = &graph;
    spec.title = args->title;
    bool ok = pk_graph_build(calltree,
                             (struct pk_graph_options){args->limit, args->min_share / 100,
                                                       spec.diff ? pk_diff_rename : NULL, pk_graph_is_own},
                             &graph, err);
    if (ok)
        pk_graph_write_dot(is_dot ? cli->out : &dot, &spec);
    ok = ok && (is_dot || lay_out(cli, &dot, err));
    pk_out_fini(&dot);
    pk_graph_fini(&graph);
    return ok;
}

static bool draw_run(struct pk_cli *cli, const struct graph_args *args, struct pk_error *err) {
    struct pk_subject subject = {0};
    struct pk_calltree calltree = {0};
    bool ok = pk_cli_open_subject(cli, pk_cli_operand(cli, 0), &args->query, &subject, err) &&
              pk_calltree_build(&subject.selection, NULL, NULL, &calltree, err) &&
              draw(cli, args, &calltree, (struct pk_graph_spec){.notes = &subject.selection.notes}, err);
    pk_calltree_fini(&calltree);
    pk_subject_fini(&subject);
    return ok;
}

static bool draw_change(struct pk_cli *cli, const struct graph_args *args, struct pk_error *err) {
    struct pk_cli_pair opened = {0};
    struct pk_diff diff = {0};
    struct pk_strtab sentences = {0};
    struct pk_calltree calltree = {0};
    const struct pk_diff_pair *pair = &opened.pair;
    bool ok =
        pk_cli_open_pair(cli, args->base, pk_cli_operand(cli, 0), &args->query, &args->scale, &opened, err) &&
        pk_diff_build(pair, &diff, err) && pk_describe_diff(&diff, VERDICT_NAME_COLUMNS, &sentences, err) &&
        pk_calltree_build(&pair->sides[PK_SIDE_NEW], &pair->sides[PK_SIDE_BASE], pk_diff_rename, &calltree, err) &&
        draw(cli, args, &calltree,
             (struct pk_graph_spec){.diff = &diff, .verdict = sentences.texts.items[0].at, .notes = &pair->notes}, err);
    pk_calltree_fini(&calltree);
    pk_strtab_fini(&sentences);
    pk_diff_fini(&diff);
    pk_cli_pair_fini(&opened);
    return ok;
}

static bool run_graph(struct pk_cli *cli, void *data, struct pk_error *err) {
    const struct graph_args *args = data;
    if (cli->style.format != PK_FORMAT_DOT && !pk_child_check("dot", err))
        return pk_fail(err, PK_E_USAGE,
                       "the graph is laid out by Graphviz, whose `dot` was not found. Install the package graphviz, "
                       "or write the graph as text with --format=dot.");
    return pk_cli_check_scale(args->base, &args->scale, err) && (args->base ? draw_change : draw_run)(cli, args, err);
}

const struct pk_command pk_command_graph = {
    .name = "graph",
    .operands = "[RUN]",
    .summary = "draw a call graph",
    .details = "Each function is one box, sized by its self weight, and each call an arrow as thick as its weight. "
               "SVG, PNG and PDF need Graphviz.",
    .examples = "profkit graph > calls.svg\n"
                "profkit graph callgrind.out.1234 --focus=parse -o parse.pdf\n"
                "profkit graph v2 --base=v1 -o change.png",
    .max_operands = 1,
    .formats = "svg|png|pdf|dot",
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct graph_args),
    .options = {{options, 0, NULL},
                PK_QUERY_OPTIONS(struct graph_args, query),
                {pk_scale_options, offsetof(struct graph_args, scale), "With --base"}},
    .run = run_graph,
};
