#include "render/draw/chart.h"

#include "render/draw/plot.h"
#include "render/shorten.h"
#include "report/time/window.h"

#include <math.h>
#include <stdio.h>

enum { LEFT_PX = 88, RIGHT_PX = 30, HEADROOM_PX = 24, TIME_AXIS_PX = 42, MAX_COUNTERS = 8, MAX_MARK_LINES = 24 };
enum { LABEL_HEIGHT_PX = 13, LEGEND_COLUMNS = 34, PEAK_NAME_COLUMNS = 32, NAMED_PEAK_FROM_PX = 600 };
/* RSS shares the heap's axis unless that would squash the heap into less than this share of the plot. */
#define LEAST_HEAP_SHARE 0.25

struct page {
    const struct pk_timeline_chart *chart;
    const struct pk_timeline *timeline;
    const char *unit, *per; /* of the heights: "bytes" and "/s" for a rate of allocation */
    struct pk_plot plot;
    const struct pk_counter *overlaid;
    const struct pk_counter *panels[MAX_COUNTERS];
    size_t panel_count, counters_left_out;
    struct pk_mark_lanes lanes;
    pk_fit_fn *fit;                       /* for the names of bands */
    size_t order[PK_CHART_MAX_BANDS + 1]; /* of the bands, from the bottom */
    double *floors, *ceilings;            /* by point: the edges of the band at hand */
    struct pk_out scratch;
};

size_t pk_timeline_chart_points(double width_px) {
    return (size_t)(width_px - LEFT_PX - RIGHT_PX);
}

static bool has_clock(const struct pk_timeline *timeline) {
    return strcmp(timeline->time_unit, PK_UNIT_NS) == 0;
}

/* What is plotted for a weight at a point: itself, or its rate. Time per time is a share. */
static double height_of(const struct pk_timeline *timeline, size_t point, pk_weight weight) {
    const struct pk_timeline_point *at = &timeline->points.items[point];
    double height = fmax(0, pk_weight_real(weight));
    if (timeline->kind != PK_TIMELINE_RATE)
        return height;
    bool per_second = has_clock(timeline) && strcmp(timeline->selection.unit, PK_UNIT_NS) != 0;
    return height / fmax(1, (double)(at->end - at->start)) * (per_second ? 1e9 : 1);
}

static double highest_total(const struct pk_timeline *timeline) {
    double highest = 0;
    for (size_t i = 0; i < timeline->points.count; i++)
        highest = fmax(highest, height_of(timeline, i, timeline->points.items[i].total));
    return highest;
}

/* A band's mean as a share of its highest point. "other" counts as the least steady. */
static double steadiness(const struct pk_timeline *timeline, const struct pk_band *band) {
    double sum = 0, highest = 0;
    for (size_t i = 0; i < timeline->points.count; i++) {
        double height = height_of(timeline, i, band->values[i]);
        sum += height;
        highest = fmax(highest, height);
    }
    return band->is_other ? -1 : highest > 0 ? sum / highest : 0;
}

/* A band bends all those above it, so the steady ones go at the bottom and the spikes on top. */
static void order_bands(struct page *page) {
    double scores[PK_COUNT(page->order)];
    for (size_t band = 0; band < page->timeline->bands.count; band++) {
        scores[band] = steadiness(page->timeline, &page->timeline->bands.items[band]);
        size_t at = band;
        for (; at && scores[page->order[at - 1]] < scores[band]; at--)
            page->order[at] = page->order[at - 1];
        page->order[at] = band;
    }
}

static void choose_counters(struct page *page, double highest) {
    const struct pk_timeline *timeline = page->timeline;
    bool shows_bytes = timeline->kind != PK_TIMELINE_RATE && strcmp(page->unit, PK_UNIT_BYTES) == 0;
    const struct pk_selection *selection = &timeline->selection;
    bool is_rss = selection->type->moment == PK_MOMENT_HIGHEST && selection->total == selection->unfiltered_total;
    for (size_t i = 0; i < timeline->counters.count; i++) {
        const struct pk_counter *counter = &timeline->counters.items[i];
        double low, high;
        pk_counter_range(counter, &low, &high);
        if (!counter->readings.count || (counter->is_rss && is_rss))
            continue;
        if (counter->is_rss && shows_bytes && !page->overlaid && low >= 0 && highest >= LEAST_HEAP_SHARE * high)
            page->overlaid = counter;
        else if (page->panel_count < MAX_COUNTERS)
            page->panels[page->panel_count++] = counter;
        else
            page->counters_left_out++;
    }
    page->lanes = pk_mark_lanes_find(timeline);
}

static void make_axes(struct page *page) {
    const struct pk_timeline_chart *chart = page->chart;
    const struct pk_timeline *timeline = page->timeline, *base = chart->base ? chart->base : timeline;
    bool is_rate = timeline->kind == PK_TIMELINE_RATE;
    bool is_share = is_rate && has_clock(timeline) && strcmp(timeline->selection.unit, PK_UNIT_NS) == 0;
    page->unit = is_share ? PK_UNIT_SHARE : timeline->selection.unit;
    page->per = is_rate && has_clock(timeline) && !is_share ? "/s" : "";
    double highest = fmax(highest_total(timeline), highest_total(base)), low, high = 0;
    if (!chart->bare)
        choose_counters(page, highest);
    if (page->overlaid)
        pk_counter_range(page->overlaid, &low, &high);
    page->plot.y =
        pk_axis_make(0, fmax(highest, high), page->unit, (unsigned)(chart->height_px / 36), is_rate ? 0 : 1, true);
    page->plot.x =
        pk_axis_make(fmin((double)timeline->start, (double)base->start), fmax((double)timeline->end, (double)base->end),
                     timeline->time_unit, (unsigned)((chart->width_px - LEFT_PX - RIGHT_PX) / 70), 1, false);
    page->plot.x.low_px = LEFT_PX;
    page->plot.x.high_px = chart->width_px - RIGHT_PX;
}

struct phrase {
    char text[160];
};

/* "4.16 MiB at 1.20 s" */
static struct phrase describe_peak(const struct page *page, const struct pk_timeline *timeline) {
    struct phrase phrase;
    double height = height_of(timeline, timeline->peak.point, timeline->peak.total);
    pk_weight weight = timeline->kind == PK_TIMELINE_RATE ? pk_weight_of_real(height) : timeline->peak.total;
    struct pk_amount amount = pk_format_amount(weight, page->unit);
    if (strcmp(page->unit, PK_UNIT_SHARE) == 0)
        snprintf(amount.text, sizeof amount.text, "%.*f%%", height < 0.1, 100 * height);
    snprintf(phrase.text, sizeof phrase.text, "%s%s at %s", amount.text, page->per,
             pk_format_time(timeline->peak.time, timeline->time_unit).text);
    return phrase;
}

static void add_summary(struct page *page, struct pk_captions *captions, const char *prefix,
                        const struct pk_timeline *timeline) {
    const struct pk_selection *selection = &timeline->selection;
    if (timeline->kind == PK_TIMELINE_RATE) {
        pk_captions_add_selection(captions, prefix, selection);
        return;
    }
    struct pk_amount margin = {""};
    if (selection->total == timeline->peak.total)
        margin = pk_format_margin(selection->noise, selection->total);
    pk_captions_add(captions, PK_CAPTION_BODY, "%s%s of %s: peak %s%s%s%s", prefix, selection->measure,
                    pk_run_text(selection->run, selection->run->name), describe_peak(page, timeline).text,
                    selection->accuracy != PK_SAMPLED            ? ""
                    : selection->type->moment && !margin.text[0] ? ", divided up by samples"
                                                                 : ", estimated from samples",
                    margin.text[0] ? " to " : "", margin.text);
}

static void add_heading(struct page *page, struct pk_captions *captions) {
    const struct pk_timeline_chart *chart = page->chart;
    const struct pk_selection *selection = &page->timeline->selection;
    bool grouped = page->timeline->bands.count && !page->timeline->bands.items[0].is_other;
    bool is_share = strcmp(page->unit, PK_UNIT_SHARE) == 0, is_cpu = selection->type->clock == PK_TIMES_CPU;
    if (chart->title)
        pk_captions_add(captions, PK_CAPTION_TITLE, "%s", chart->title);
    else
        pk_captions_add(captions, PK_CAPTION_TITLE, "%s %s%s%s",
                        is_share && is_cpu ? "CPU use" : pk_measure_heading(selection->measure),
                        *page->per ? "per second" : "over time", grouped ? ", by " : "",
                        grouped ? selection->group : "");
    add_summary(page, captions, "", page->timeline);
    if (chart->base)
        add_summary(page, captions, "Base: ", chart->base);
    if (is_share)
        pk_captions_add(captions, PK_CAPTION_BODY, "100%% is one %s.", is_cpu ? "busy core" : "thread");
}

static pk_colour band_colour(const struct pk_timeline *timeline, size_t band) {
    return timeline->bands.items[band].is_other ? PK_COLOUR_NEUTRAL : pk_palette_series(band);
}

static const char *band_name(const struct pk_timeline *timeline, size_t band) {
    return timeline->bands.items[band].is_other && !band ? "total" : timeline->bands.items[band].name;
}

static void add_legend(struct page *page, struct pk_captions *captions) {
    const struct pk_timeline *timeline = page->timeline, *base = page->chart->base;
    struct pk_label_slot slots[PK_COUNT(page->order)];
    char texts[PK_COUNT(page->order)][256];
    const char *keys[PK_COUNT(page->order)];
    pk_colour colours[PK_COUNT(page->order)];
    for (size_t band = 0; band < timeline->bands.count; band++) {
        slots[band] = (struct pk_label_slot){band_name(timeline, band), texts[band], LEGEND_COLUMNS,
                                             pk_label_group(timeline->selection.group)};
        snprintf(texts[band], sizeof texts[band], "%s",
                 pk_label_fit(&page->scratch, slots[band].name, slots[band].group, LEGEND_COLUMNS));
    }
    pk_labels_tell_apart(slots, timeline->bands.count, &captions->arena, &page->scratch);
    for (size_t band = 0; band < timeline->bands.count; band++) {
        keys[band] = pk_arena_printf(
            &captions->arena, "%s (%s%s)", slots[band].text, timeline->kind == PK_TIMELINE_RATE ? "" : "max ",
            pk_format_amount(timeline->bands.items[band].weight, timeline->selection.unit).text);
        colours[band] = band_colour(timeline, band);
        captions->failed |= !keys[band];
    }
    pk_captions_add_keys(captions, colours, keys, captions->failed ? 0 : timeline->bands.count);
    if (page->overlaid)
        pk_captions_add_key(captions, PK_SWATCH_LINE, PK_COLOUR_COUNTER, "RSS");
    if (base)
        pk_captions_add_key(captions, PK_SWATCH_DASHES, PK_COLOUR_BASE, "total of the base");
}

static void add_notes(const struct page *page, struct pk_captions *captions) {
    const struct pk_timeline *timeline = page->timeline, *base = page->chart->base;
    captions->bottom += 4;
    pk_captions_add_notes(captions, &timeline->selection.notes);
    for (size_t i = 0; base && i < pk_notes_count(&base->selection.notes); i++) {
        const char *note = pk_notes_get(&base->selection.notes, i);
        if (!pk_strtab_find(&timeline->selection.notes.texts, pk_text_of(note)))
            pk_captions_add(captions, PK_CAPTION_NOTE, "Note on the base: %s", note);
    }
    bool negative = false;
    for (size_t band = 0; band < timeline->bands.count; band++)
        for (size_t i = 0; i < timeline->points.count; i++)
            negative |= timeline->bands.items[band].values[i] < 0;
    if (negative)
        pk_captions_add(captions, PK_CAPTION_NOTE, "Note: Negative values are drawn as 0. --json has them.");
    if (page->counters_left_out)
        pk_captions_add(captions, PK_CAPTION_NOTE, "Note: Counters that are not drawn: %zu. --json has them all.",
                        page->counters_left_out);
}

/* Continues the path along a point: a step for a slice, a corner for a dump. A lone point is given some width. */
static void trace_point(const struct pk_plot *plot, const struct pk_timeline *timeline, size_t point, double height) {
    const struct pk_timeline_point *at = &timeline->points.items[point];
    double left = pk_axis_px(&plot->x, (double)at->start), y = pk_axis_px(&plot->y, height);
    double right = pk_axis_px(&plot->x, (double)at->end);
    cairo_line_to(plot->canvas->cr, left, y);
    if (timeline->points.count == 1)
        cairo_line_to(plot->canvas->cr, fmax(right, left + 12), y);
    else if (timeline->kind != PK_TIMELINE_DUMPS)
        cairo_line_to(plot->canvas->cr, right, y);
}

/* Each band is filled down to the axis, the topmost first, so that no seam opens between two. */
static void draw_bands(struct page *page) {
    const struct pk_timeline *timeline = page->timeline;
    cairo_t *cr = page->plot.canvas->cr;
    for (size_t band = 0; band < timeline->bands.count; band++)
        for (size_t i = 0; i < timeline->points.count; i++)
            page->ceilings[i] += height_of(timeline, i, timeline->bands.items[band].values[i]);
    for (size_t level = timeline->bands.count; level-- > 0;) {
        size_t band = page->order[level];
        cairo_move_to(cr, pk_axis_px(&page->plot.x, (double)timeline->points.items[0].start), page->plot.y.low_px);
        for (size_t i = 0; i < timeline->points.count; i++) {
            trace_point(&page->plot, timeline, i, fmin(page->ceilings[i], page->plot.y.high));
            page->ceilings[i] -= height_of(timeline, i, timeline->bands.items[band].values[i]);
        }
        double x, y;
        cairo_get_current_point(cr, &x, &y);
        cairo_line_to(cr, x, page->plot.y.low_px);
        pk_canvas_colour(page->plot.canvas, band_colour(timeline, band));
        cairo_fill(cr);
    }
}

static void draw_total(const struct pk_plot *plot, const struct pk_timeline *timeline, bool is_base) {
    for (size_t i = 0; i < timeline->points.count; i++)
        trace_point(plot, timeline, i, height_of(timeline, i, timeline->points.items[i].total));
    pk_colour colour = is_base ? PK_COLOUR_BASE : PK_COLOUR_FAINT_INK;
    pk_canvas_stroke(plot->canvas, colour, is_base ? 1.5 : 1.2, is_base ? 5 : 0);
}

static void dot_dumps(const struct pk_plot *plot, const struct pk_timeline *timeline, pk_colour colour) {
    enum { MAX_DOTS = 100 };
    if (timeline->kind != PK_TIMELINE_DUMPS || timeline->points.count > MAX_DOTS)
        return;
    pk_canvas_colour(plot->canvas, colour);
    for (size_t i = 0; i < timeline->points.count; i++) {
        const struct pk_timeline_point *at = &timeline->points.items[i];
        cairo_arc(plot->canvas->cr, pk_axis_px(&plot->x, (double)at->start),
                  pk_axis_px(&plot->y, height_of(timeline, i, at->total)), 1.6, 0, 2 * M_PI);
        cairo_fill(plot->canvas->cr);
    }
}

/* The free height of the band at hand between two x positions, and its middle, in pixels. */
static double room_between(const struct page *page, size_t *first, double left, double right, double *middle) {
    const struct pk_timeline_point *points = page->timeline->points.items;
    const struct pk_axis *x = &page->plot.x;
    size_t count = page->timeline->points.count;
    while (*first + 1 < count && pk_axis_px(x, (double)points[*first + 1].start) <= left)
        ++*first;
    double lower = 0, upper = INFINITY;
    for (size_t i = *first; i < count && pk_axis_px(x, (double)points[i].start) < right; i++) {
        double from = pk_axis_px(x, (double)points[i].start);
        size_t next = page->timeline->kind == PK_TIMELINE_DUMPS && i + 1 < count ? i + 1 : i;
        double to = pk_axis_px(x, (double)points[next].start);
        /* Between two dumps the edges are straight, so they are at their worst where the label or the stretch ends. */
        const double ends[] = {fmax(left, from), fmin(right, to)};
        for (size_t end = 0; end < PK_COUNT(ends); end++) {
            double along = to > from ? (ends[end] - from) / (to - from) : 0;
            lower = fmax(lower, page->floors[i] + along * (page->floors[next] - page->floors[i]));
            upper = fmin(upper, page->ceilings[i] + along * (page->ceilings[next] - page->ceilings[i]));
        }
    }
    *middle = pk_axis_px(&page->plot.y, (lower + upper) / 2);
    return isfinite(upper) ? pk_axis_px(&page->plot.y, lower) - pk_axis_px(&page->plot.y, upper) : 0;
}

/* Writes the text where the band at hand has the most room for it, if it has enough anywhere. */
static bool place_label(struct page *page, const char *text) {
    enum { PADDING_PX = 5, STRIDE_PX = 3 };
    const struct pk_timeline *timeline = page->timeline;
    double width = pk_canvas_text_width(page->plot.canvas, text) + 2 * PADDING_PX;
    double start = pk_axis_px(&page->plot.x, (double)timeline->points.items[0].start);
    double end = pk_axis_px(&page->plot.x, (double)timeline->points.items[timeline->points.count - 1].end);
    double best = -INFINITY, best_x = 0, best_y = 0;
    size_t first = 0;
    for (int offset = 0; start + offset + width <= end; offset += STRIDE_PX) {
        double left = start + offset, y, room = room_between(page, &first, left, left + width, &y);
        /* Of places that are about as good, the one nearest the middle wins. */
        double score = room - 0.01 * fabs(2 * left + width - start - end);
        if (room >= LABEL_HEIGHT_PX && score > best) {
            best = score;
            best_x = left + PADDING_PX;
            best_y = y;
        }
    }
    if (isfinite(best))
        pk_canvas_text(page->plot.canvas, PK_COLOUR_INK, best_x, best_y + 4, PK_ANCHOR_START, text);
    return isfinite(best);
}

static void label_bands(struct page *page) {
    static const double widths_px[] = {300, 190, 120, 80};
    const struct pk_timeline *timeline = page->timeline;
    pk_canvas_font(page->plot.canvas, PK_FONT_SANS, PK_PLOT_FONT_PX);
    for (size_t level = 0; level < timeline->bands.count; level++) {
        size_t band = page->order[level];
        for (size_t i = 0; i < timeline->points.count; i++) {
            page->floors[i] = level ? page->ceilings[i] : 0;
            page->ceilings[i] = page->floors[i] + height_of(timeline, i, timeline->bands.items[band].values[i]);
        }
        for (size_t i = 0; i < PK_COUNT(widths_px); i++)
            if (place_label(page, pk_canvas_fit(page->plot.canvas, page->fit, &page->scratch, band_name(timeline, band),
                                                widths_px[i])))
                break;
    }
}

/* ", 47% in compact": the largest band at the peak, which may be too narrow there to carry its name. */
static struct phrase describe_holder(struct page *page) {
    const struct pk_timeline *timeline = page->timeline;
    const struct pk_band *largest = NULL;
    size_t point = timeline->peak.point;
    for (size_t band = 0; band < timeline->bands.count; band++)
        if (!largest || timeline->bands.items[band].values[point] > largest->values[point])
            largest = &timeline->bands.items[band];
    struct phrase phrase = {""};
    if (largest && !largest->is_other && timeline->kind != PK_TIMELINE_RATE &&
        page->chart->width_px >= NAMED_PEAK_FROM_PX)
        snprintf(phrase.text, sizeof phrase.text, ", %.0f%% in %s",
                 pk_weight_percent(largest->values[point], timeline->points.items[point].total),
                 page->fit(&page->scratch, largest->name, PEAK_NAME_COLUMNS));
    return phrase;
}

/* The label sits above the plot, where it hides nothing, and a line leads down to the peak. */
static void mark_peak(struct page *page) {
    const struct pk_timeline *timeline = page->timeline;
    struct pk_canvas *canvas = page->plot.canvas;
    const struct pk_timeline_point *at = &timeline->points.items[timeline->peak.point];
    double time =
        timeline->kind == PK_TIMELINE_RATE ? ((double)at->start + (double)at->end) / 2 : (double)timeline->peak.time;
    double x = pk_axis_px(&page->plot.x, time), top = page->plot.y.high_px - 7;
    double y = pk_axis_px(&page->plot.y, height_of(timeline, timeline->peak.point, at->total));
    char text[400];
    snprintf(text, sizeof text, "peak %s%s", describe_peak(page, timeline).text, describe_holder(page).text);
    pk_canvas_font(canvas, PK_FONT_SANS, PK_PLOT_FONT_PX);
    double width = pk_canvas_text_width(canvas, text);
    double left = fmax(page->plot.x.low_px, fmin(x - width / 2, page->chart->width_px - PK_MARGIN_PX - width));
    pk_canvas_text(canvas, PK_COLOUR_INK, left, top - 3, PK_ANCHOR_START, text);
    cairo_move_to(canvas->cr, x, top);
    cairo_line_to(canvas->cr, x, y - 3);
    pk_canvas_stroke(canvas, PK_COLOUR_INK, 0.6, 2);
    cairo_arc(canvas->cr, x, y, 3, 0, 2 * M_PI);
    pk_canvas_stroke(canvas, PK_COLOUR_INK, 1.2, 0);
}

static const char *time_title(const struct pk_timeline *timeline) {
    return has_clock(timeline)                               ? "time"
           : strcmp(timeline->time_unit, PK_UNIT_BYTES) == 0 ? "heap traffic (bytes allocated and freed)"
                                                             : timeline->time_unit;
}

static void draw(struct page *page) {
    const struct pk_timeline *timeline = page->timeline;
    const struct pk_plot *plot = &page->plot;
    pk_plot_grid(plot, page->per);
    /* The bands cover the inner half of the outline, so a narrow spike keeps its colour and gains an edge. */
    draw_total(plot, timeline, false);
    draw_bands(page);
    dot_dumps(plot, timeline, PK_COLOUR_FAINT_INK);
    if (page->lanes.count && timeline->marks.count <= MAX_MARK_LINES) {
        for (size_t i = 0; i < timeline->marks.count; i++) {
            cairo_move_to(plot->canvas->cr, pk_axis_px(&plot->x, (double)timeline->marks.items[i].time),
                          plot->y.low_px);
            cairo_rel_line_to(plot->canvas->cr, 0, -page->chart->height_px);
        }
        pk_canvas_stroke(plot->canvas, PK_COLOUR_FAINT_INK, 0.5, 1.5);
    }
    if (page->overlaid)
        pk_plot_readings(plot, page->overlaid, PK_COLOUR_COUNTER);
    if (page->chart->base) {
        draw_total(plot, page->chart->base, true);
        dot_dumps(plot, page->chart->base, PK_COLOUR_BASE);
    }
    label_bands(page);
    if (timeline->peak.total > 0)
        mark_peak(page);
    pk_plot_time_axis(plot, time_title(timeline));
}

static void draw_panels(struct page *page, double top) {
    if (page->lanes.count)
        pk_plot_marks(page->plot.canvas, &page->plot.x, page->timeline, &page->lanes, top);
    top += (double)page->lanes.count * PK_MARK_LANE_PX;
    for (size_t i = 0; i < page->panel_count; i++)
        pk_plot_counter(page->plot.canvas, &page->plot.x, page->panels[i], top + (double)i * PK_COUNTER_PANEL_PX);
}

bool pk_timeline_chart_write(struct pk_out *out, enum pk_format format, const struct pk_timeline_chart *chart,
                             struct pk_error *err) {
    bool ok = false;
    struct pk_canvas canvas;
    struct pk_captions captions = {.width = chart->width_px};
    struct page page = {.chart = chart, .timeline = chart->timeline, .plot.canvas = &canvas};
    if (page.timeline->bands.count > PK_COUNT(page.order))
        return pk_fail(err, PK_E_USAGE, "a chart has room for %d bands", PK_CHART_MAX_BANDS);
    const char *group = page.timeline->selection.group;
    page.fit = strcmp(group, "function") == 0 ? pk_label_function
               : strcmp(group, "line") == 0   ? pk_label_line
                                              : pk_shorten;
    order_bands(&page);
    make_axes(&page);
    add_heading(&page, &captions);
    page.plot.y.high_px = captions.bottom + HEADROOM_PX;
    page.plot.y.low_px = page.plot.y.high_px + chart->height_px;
    double panels_top = page.plot.y.low_px + TIME_AXIS_PX - 10;
    double panels_px = (double)page.lanes.count * PK_MARK_LANE_PX + (double)page.panel_count * PK_COUNTER_PANEL_PX;
    captions.bottom = page.plot.y.low_px + TIME_AXIS_PX + panels_px;
    add_legend(&page, &captions);
    add_notes(&page, &captions);
    if (pk_array_new(page.floors, page.timeline->points.count, err) &&
        pk_array_new(page.ceilings, page.timeline->points.count, err) &&
        pk_canvas_open(&canvas, format, &captions, err)) {
        draw(&page);
        draw_panels(&page, panels_top);
        ok = pk_canvas_finish(&canvas, out, err) && pk_out_flush(&page.scratch, err);
    }
    free(page.floors);
    free(page.ceilings);
    pk_out_fini(&page.scratch);
    pk_captions_fini(&captions);
    return ok;
}
