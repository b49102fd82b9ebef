#include "cli/pair.h"
#include "render/html/html.h"
#include "report/page/build.h"
#include "report/query/items.h"

#include <unistd.h>

struct report_args {
    struct pk_query query;
    struct pk_diff_options scale;
    const char *base, *title;
    uint64_t max_nodes;
    struct pk_page_options page;
};

static const struct pk_option report_options[] = {
    {.name = "base",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct report_args, base),
     .value = "RUN",
     .help = "also show what changed since this run"},
    {.name = "title",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct report_args, title),
     .value = "TEXT",
     .help = "the page's heading"},
    {.name = "source",
     .kind = PK_OPT_FLAG,
     .offset = offsetof(struct report_args, page.has_source),
     .help = "put the source lines that have weight, and those around them, into the file"},
    {.name = "source-dir",
     .kind = PK_OPT_LIST,
     .offset = offsetof(struct report_args, page.source_dirs),
     .value = "DIR",
     .help = "with --source, look for the files here first"},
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
                       struct report_args *args, struct pk_error *err) {
    struct pk_change change;
    bool ok = pk_change_build(base, run, query, &args->scale, &change, err) &&
              pk_change_keep_scaled(&change, &args->page, err);
    if (ok) {
        pk_html_add_change(html, &change);
        query->by = change.pair.sides[PK_SIDE_NEW].measure;
    }
    pk_change_fini(&change);
    return ok;
}

/* The measure that `diff` would choose must compare. Any other that does not is left out. */
static bool add_changes(struct pk_html *html, struct pk_run *base, struct pk_run *run, struct report_args *args,
                        struct pk_error *err) {
    struct pk_query first = args->query, other = args->query;
    if (!add_change(html, base, run, &first, args, err))
        return false;
    other.group = pk_query_group(run, &args->query);
    for (size_t i = 0; (other.by = pk_run_offered_measure(run, i)); i++)
        if (strcmp(other.by, first.by) != 0 && pk_run_offers(base, other.by) &&
            !add_change(html, base, run, &other, args, err) && err->code != PK_E_USAGE)
            return false;
    return true;
}

static bool check_source(struct report_args *args, struct pk_error *err) {
    pk_string_list *folders = &args->page.source_dirs;
    if (folders->count && !args->page.has_source)
        return pk_fail(err, PK_E_USAGE, "--source-dir says where the source is; add --source to put it into the file");
    for (size_t i = 0; i < folders->count; i++)
        if (access(folders->items[i], X_OK) != 0)
            return pk_fail_errno(err, "--source-dir=%s", folders->items[i]);
    for (size_t i = 0; i < args->query.trim_path.count; i++)
        if (!pk_vec_push(folders, args->query.trim_path.items[i], err))
            return false;
    return true;
}

static bool run_report(struct pk_cli *cli, void *data, struct pk_error *err) {
    struct report_args *args = data;
    args->page.most_nodes = args->max_nodes;
    struct pk_run *run = NULL, *base = NULL;
    struct pk_page page = {0};
    struct pk_html html;
    pk_html_begin(&html);
    bool ok = check_source(args, err) && pk_cli_check_scale(args->base, &args->scale, err) &&
              pk_cli_open_runs(cli, args->base, pk_cli_operand(cli, 0), &base, &run, err) &&
              (!base || add_changes(&html, base, run, args, err)) &&
              pk_page_build(run, &args->query, &args->page, &page, err);
    if (ok)
        pk_html_add_page(&html, &page,
                         &(struct pk_html_request){.query = &args->query,
                                                   .scale = &args->scale,
                                                   .title = args->title,
                                                   .store = cli->store ? cli->store_path : NULL,
                                                   .has_source = args->page.has_source});
    for (size_t i = 0; i < args->page.scaled.count; i++)
        pk_vec_free(&args->page.scaled.items[i].entries);
    pk_vec_free(&args->page.scaled);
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
                "profkit report --source --title='Slow start' -o start.html\n"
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
