#include "render/text/timeline.h"
#include "cli/pair.h"
#include "render/draw/chart.h"
#include "report/time/timeline_build.h"

enum { MAX_BANDS = 1000, RATE_SLICE_PX = 6 };

struct timeline_args {
    struct pk_query query;
    const char *base, *title;
    uint64_t top, points, width, height;
    bool bare;
};

static const struct pk_option timeline_options[] = {
    {.name = "top",
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct timeline_args, top),
     .value = "N",
     .fallback = "8",
     .help = "bands to show beside \"other\"; 0 shows only the total"},
    {.name = "base",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct timeline_args, base),
     .value = "RUN",
     .help = "overlay this run's total"},
    {.name = "points",
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct timeline_args, points),
     .value = "N",
     .most = 10000,
     .help = "cut time into at most this many slices"},
    {.name = "bare",
     .kind = PK_OPT_FLAG,
     .offset = offsetof(struct timeline_args, bare),
     .help = "draw no RSS, counters or marks"},
    {.name = "title",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct timeline_args, title),
     .value = "TEXT",
     .help = "the chart's heading"},
    {.name = "width",
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct timeline_args, width),
     .value = "PIXELS",
     .fallback = "960",
     .least = PK_CHART_MIN_WIDTH_PX,
     .most = PK_CHART_MAX_PX,
     .help = "width of the chart"},
    {.name = "height",
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct timeline_args, height),
     .value = "PIXELS",
     .fallback = "360",
     .least = PK_CHART_MIN_HEIGHT_PX,
     .most = PK_CHART_MAX_PX,
     .help = "height of the main plot"},
    {0},
};

/* Chooses the number of points: a pixel each for a level, and wider slices for a rate, which is ragged in thin ones. */
static bool build_to_fit(struct pk_run *run, const struct timeline_args *args, struct pk_timeline_options *options,
                         struct pk_timeline *out, struct pk_error *err) {
    size_t pixels = pk_timeline_chart_points((double)args->width);
    options->points = pk_timeline_quick_points(run, pixels);
    if (!pk_timeline_build(run, &args->query, *options, out, err))
        return false;
    if (out->kind != PK_TIMELINE_RATE)
        return true;
    options->points = pixels / RATE_SLICE_PX;
    if (out->points.count <= options->points)
        return true;
    pk_timeline_fini(out);
    return pk_timeline_build(run, &args->query, *options, out, err);
}

/* The base gets the same measure and filters. It needs no group, since only its total is shown. */
static bool build_base(struct pk_run *run, const struct timeline_args *args, const struct pk_timeline *timeline,
                       size_t points, struct pk_timeline *out, struct pk_error *err) {
    struct pk_query query = args->query;
    query.by = timeline->selection.measure;
    query.group = NULL;
    if (!pk_timeline_build(run, &query, (struct pk_timeline_options){.points = points}, out, err))
        return pk_wrap(err, "--base");
    if (strcmp(out->time_unit, timeline->time_unit) != 0)
        return pk_fail(err, PK_E_USAGE,
                       "the runs cannot share a time axis: the base counts time in %s, the other in %s", out->time_unit,
                       timeline->time_unit);
    if (strcmp(out->selection.unit, timeline->selection.unit) != 0)
        return pk_fail(err, PK_E_USAGE, "the base measures %s in %s, the other run in %s", query.by,
                       out->selection.unit, timeline->selection.unit);
    if ((out->kind == PK_TIMELINE_RATE) != (timeline->kind == PK_TIMELINE_RATE))
        return pk_fail(err, PK_E_USAGE,
                       "one run has %s as a rate and the other as totals in dumps, so they cannot "
                       "share an axis",
                       query.by);
    return true;
}

static bool run_timeline(struct pk_cli *cli, void *data, struct pk_error *err) {
    const struct timeline_args *args = data;
    enum pk_format format = cli->style.format;
    bool ok = false, is_chart = format != PK_FORMAT_JSON && format != PK_FORMAT_CSV;
    struct pk_run *run = NULL, *base_run = NULL;
    struct pk_timeline timeline = {0}, base = {0};
    struct pk_timeline_options options = {.top = args->top, .points = args->points};
    if (args->top > (is_chart ? PK_CHART_MAX_BANDS : MAX_BANDS))
        return pk_fail(err, PK_E_USAGE, "--top can be at most %d in a chart, and %d in JSON and CSV",
                       PK_CHART_MAX_BANDS, MAX_BANDS);
    if (!pk_cli_open_runs(cli, args->base, pk_cli_operand(cli, 0), &base_run, &run, err))
        goto done;
    if (is_chart && !options.points ? !build_to_fit(run, args, &options, &timeline, err)
                                    : !pk_timeline_build(run, &args->query, options, &timeline, err))
        goto done;
    if (args->base && !build_base(base_run, args, &timeline, options.points, &base, err))
        goto done;
    struct pk_timeline_chart chart = {.timeline = &timeline,
                                      .base = args->base ? &base : NULL,
                                      .title = args->title,
                                      .width_px = (double)args->width,
                                      .height_px = (double)args->height,
                                      .bare = args->bare};
    if (format == PK_FORMAT_CSV) {
        pk_cli_say_notes(&timeline.selection.notes);
        pk_cli_say_notes(&base.selection.notes);
    }
    if (!is_chart)
        pk_render_timeline(cli->out, format, &timeline, chart.base);
    ok = !is_chart || pk_timeline_chart_write(cli->out, format, &chart, err);
done:
    pk_timeline_fini(&base);
    pk_timeline_fini(&timeline);
    pk_run_free(base_run);
    pk_run_free(run);
    return ok;
}

const struct pk_command pk_command_timeline = {
    .name = "timeline",
    .operands = "[RUN]",
    .summary = "chart memory, allocation rate or CPU over time",
    .details = "Stacks the largest members of a group over time, marks the peak, and draws RSS and the run's counters "
               "and marks. The measure is live bytes if the run has them. The run needs time: a recording, a heaptrack "
               "or massif file, or dumps imported with --as=series.",
    .examples = "profkit timeline --top=8 > heap.svg\n"
                "profkit timeline --by=allocs --group=line -o rate.png\n"
                "profkit timeline --by=cpu --group=thread --from=2s --to=5s -o cpu.pdf\n"
                "profkit timeline v2 --base=v1 -o both.svg\n"
                "profkit timeline --format=csv --points=100",
    .max_operands = 1,
    .formats = "svg|png|pdf|json|csv",
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct timeline_args),
    .options = {{timeline_options, 0, NULL}, PK_QUERY_OPTIONS(struct timeline_args, query)},
    .run = run_timeline,
};
