#include "render/text/trend.h"
#include "cli/runs.h"
#include "cli/tags.h"
#include "render/draw/chart.h"
#include "render/draw/chart_trend.h"
#include "report/history/trend.h"

struct trend_args {
    pk_string_list tags;
    struct pk_query query;
    const char *order, *assume, *fail_over, *title;
    uint64_t limit, width;
};

#define FIELD(name) .offset = offsetof(struct trend_args, name)

static const struct pk_option trend_options[] = {
    {.name = "order",
     .kind = PK_OPT_TEXT,
     FIELD(order),
     .value = "KEY",
     .help = "sort the runs by this tag, and not as they were stored"},
    {.name = "fail-over",
     .kind = PK_OPT_TEXT,
     FIELD(fail_over),
     .value = "LIMIT",
     .help = "exit 1 if the last run is over those before it by more than 5%, 20MB or the like; 3 if it cannot tell"},
    {.name = "assume",
     .kind = PK_OPT_TEXT,
     FIELD(assume),
     .value = "KIND",
     .choices = "exact",
     .help = "what the weights are where a file, such as a folded one, does not say"},
    {.name = "limit",
     .letter = 'n',
     .kind = PK_OPT_UINT,
     FIELD(limit),
     .value = "N",
     .fallback = "20",
     .help = "list the last N runs and the N largest changes; 0 for all"},
    {.name = "title", .kind = PK_OPT_TEXT, FIELD(title), .value = "TEXT", .help = "the chart's heading"},
    {.name = "width",
     .kind = PK_OPT_UINT,
     FIELD(width),
     .value = "PIXELS",
     .fallback = "960",
     .least = PK_CHART_MIN_WIDTH_PX,
     .most = PK_CHART_MAX_PX,
     .help = "width of the chart"},
    {0},
};

static bool show(struct pk_cli *cli, const struct trend_args *args, const struct pk_trend *trend,
                 struct pk_error *err) {
    enum pk_format format = cli->style.format;
    cli->status = trend->gate == PK_GATE_FAILED ? 1 : trend->gate == PK_GATE_UNDECIDED ? 3 : 0;
    if (format == PK_FORMAT_SVG || format == PK_FORMAT_PNG || format == PK_FORMAT_PDF)
        return pk_trend_chart_write(cli->out, format, trend, args->title, (double)args->width, err);
    if (format == PK_FORMAT_CSV)
        pk_cli_say_notes(&trend->points.notes);
    pk_render_trend(cli->out, &cli->style, trend, args->limit);
    return true;
}

static bool run_trend(struct pk_cli *cli, void *data, struct pk_error *err) {
    const struct trend_args *args = data;
    if (!pk_cli_open_store(cli, err))
        return false;
    struct pk_listing listing = {0};
    struct pk_trend trend = {.points = {.store = cli->store, .query = args->query},
                             .order = args->order,
                             .assume = args->assume,
                             .fail_over = args->fail_over};
    bool ok = pk_tags_choose(cli->store, &args->tags, &listing, err) &&
              (listing.runs.count || pk_fail(err, PK_E_NOT_FOUND, "%s has no runs", cli->store_path)) &&
              pk_trend_build(&trend, &listing, err) && show(cli, args, &trend, err);
    pk_trend_fini(&trend);
    pk_listing_fini(&listing);
    return ok;
}

const struct pk_command pk_command_trend = {
    .name = "trend",
    .summary = "find the run and the function behind each lasting change",
    .details =
        "Follows one measure over the stored runs, such as one for each commit. It gives each change's size, its "
        "first run and the functions that account for it, and tells steps from drift and from outliers. With "
        "--fail-over it judges the last run against the steady stretch before it, with the exit statuses of `diff`.",
    .examples = "profkit trend --tag=bench=parse --by=cpu\n"
                "profkit trend --tag=bench=parse -o trend.svg\n"
                "profkit trend --tag=bench=parse --fail-over=5% --format=markdown  # for a pull request\n"
                "profkit trend --order=version --by=peak --focus=parse",
    .formats = PK_TABLE_FORMATS "|svg|png|pdf",
    .args_bytes = sizeof(struct trend_args),
    .options = {{pk_tag_filter_option, offsetof(struct trend_args, tags), NULL},
                {trend_options, 0, NULL},
                PK_QUERY_OPTIONS(struct trend_args, query)},
    .run = run_trend,
};
