#include "render/text/hist.h"
#include "cli/runs.h"
#include "render/draw/chart.h"

struct hist_args {
    struct pk_query query;
    const char *title;
    uint64_t width;
};

static const struct pk_option hist_options[] = {
    {.name = "title",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct hist_args, title),
     .value = "TEXT",
     .help = "the chart's heading"},
    {.name = "width",
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct hist_args, width),
     .value = "PIXELS",
     .fallback = "960",
     .least = PK_CHART_MIN_WIDTH_PX,
     .most = PK_CHART_MAX_PX,
     .help = "width of the chart"},
    {0},
};

static bool show(struct pk_cli *cli, const struct hist_args *args, const struct pk_hist *hist, struct pk_error *err) {
    enum pk_format format = cli->style.format;
    if (format == PK_FORMAT_SVG || format == PK_FORMAT_PNG || format == PK_FORMAT_PDF)
        return pk_hist_chart_write(cli->out, format, hist, args->title, (double)args->width, err);
    if (format == PK_FORMAT_CSV)
        pk_cli_say_notes(&hist->selection.notes);
    pk_render_hist(cli->out, &cli->style, hist);
    return true;
}

static bool run_hist(struct pk_cli *cli, void *data, struct pk_error *err) {
    const struct hist_args *args = data;
    struct pk_run *run = NULL;
    struct pk_hist hist = {0};
    bool ok = pk_cli_open_run(cli, pk_cli_operand(cli, 0), &run, err) && pk_hist_build(run, &args->query, &hist, err) &&
              show(cli, args, &hist, err);
    pk_hist_fini(&hist);
    pk_run_free(run);
    return ok;
}

const struct pk_command pk_command_hist = {
    .name = "hist",
    .operands = "[RUN]",
    .summary = "show how allocations spread over sizes or lifetimes",
    .details = "Buckets are powers of two for --group=size, the default, and powers of ten for --group=lifetime. The "
               "measure is the number of allocations if the run has it, with their bytes beside it.",
    .examples = "profkit hist\n"
                "profkit hist --group=lifetime --focus=parse\n"
                "profkit hist --by=live -o sizes.svg  # what was never freed, as a chart",
    .max_operands = 1,
    .formats = PK_TABLE_FORMATS "|svg|png|pdf",
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct hist_args),
    .options = {{hist_options, 0, NULL}, PK_QUERY_OPTIONS(struct hist_args, query)},
    .run = run_hist,
};
