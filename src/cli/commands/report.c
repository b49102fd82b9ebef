#include "cli/pair.h"
#include "render/html/html.h"
#include "report/page/build.h"
#include "report/query/items.h"

struct report_args {
    struct pk_query query;
    struct pk_diff_options scale;
    const char *base;
    uint64_t max_nodes;
};

static const struct pk_option report_options[] = {
    {.name = "base",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct report_args, base),
     .value = "RUN",
     .help = "also show what changed since this run"},
    {.name = "max-nodes",
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct report_args, max_nodes),
     .value = "N",
     .fallback = "1000000",
     .least = 10,
     .help = "fold the lightest stacks if the tree of stacks is larger"},
    {0},
};

/* Sets `query->by` to the measure that was compared. */
static bool add_change(struct pk_html *html, struct pk_run *base, struct pk_run *run, struct pk_query *query,
                       const struct pk_diff_options *scale, struct pk_error *err) {
    struct pk_change change;
    bool ok = pk_change_build(base, run, query, scale, &change, err);
    if (ok) {
        pk_html_add_change(html, &change);
        query->by = change.pair.sides[PK_SIDE_NEW].measure;
    }
    pk_change_fini(&change);
    return ok;
}

/* The measure that `diff` would choose must compare. Any other that does not is left out. */
static bool add_changes(struct pk_html *html, struct pk_run *base, struct pk_run *run, const struct report_args *args,
                        struct pk_error *err) {
    struct pk_query first = args->query, other = args->query;
    if (!add_change(html, base, run, &first, &args->scale, err))
        return false;
    other.group = pk_query_group(run, &args->query);
    for (size_t i = 0; (other.by = pk_run_offered_measure(run, i)); i++)
        if (strcmp(other.by, first.by) != 0 && pk_run_offers(base, other.by) &&
            !add_change(html, base, run, &other, &args->scale, err) && err->code != PK_E_USAGE)
            return false;
    return true;
}

static bool run_report(struct pk_cli *cli, void *data, struct pk_error *err) {
    const struct report_args *args = data;
    struct pk_run *run = NULL, *base = NULL;
    struct pk_page page = {0};
    struct pk_html html;
    pk_html_begin(&html);
    bool ok = pk_cli_check_scale(args->base, &args->scale, err) &&
              pk_cli_open_runs(cli, args->base, pk_cli_operand(cli, 0), &base, &run, err) &&
              (!base || add_changes(&html, base, run, args, err)) &&
              pk_page_build(run, &args->query, args->max_nodes, &page, err);
    if (ok)
        pk_html_add_page(&html, &page, &args->query);
    pk_page_fini(&page);
    ok = ok && pk_html_write(&html, cli->out, err);
    pk_html_fini(&html);
    pk_run_free(base);
    pk_run_free(run);
    return ok;
}

const struct pk_command pk_command_report = {
    .name = "report",
    .operands = "[RUN]",
    .summary = "write one HTML file to explore a run, or two",
    .details = "The file opens from disk, with no server and no network. It links a timeline, a flame graph, a table, "
               "callers and callees, and histograms, for every measure of the run. --by and --group choose what it "
               "shows first; what the filters drop is not in it.",
    .examples = "profkit report > report.html\n"
                "profkit report v2 --base=v1 -o change.html  # the verdict, and what changed\n"
                "profkit report heaptrack.app.zst --by=peak -o heap.html",
    .max_operands = 1,
    .formats = "html",
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct report_args),
    .options = {{report_options, 0, NULL},
                PK_QUERY_OPTIONS(struct report_args, query),
                {pk_scale_options, offsetof(struct report_args, scale), "With --base"}},
    .run = run_report,
};
