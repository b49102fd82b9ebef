#include "render/draw/chart_trend.h"

#include "render/draw/plot.h"
#include "render/shorten.h"
#include "render/text/trend_words.h"

#include <math.h>
#include <stdio.h>

enum { PLOT_PX = 280, LEFT_PX = 76, AXIS_PX = 44, LANE_PX = 32, FLAG_PX = 190, TICK_LABEL_PX = 100, MOST_FLAGS = 8 };

/* The label of a change, above the plot. */
struct flag {
    const struct pk_change *change;
    double x, left;
    size_t lane;
};

struct chart {
    const struct pk_trend *trend;
    struct pk_plot plot;
    struct flag flags[MOST_FLAGS];
    size_t flag_count, lanes;
    struct pk_out scratch;
};

static double x_of(const struct chart *chart, double index) {
    return pk_axis_px(&chart->plot.x, index);
}

static double y_of(const struct chart *chart, double amount) {
    return pk_axis_px(&chart->plot.y, fmax(chart->plot.y.low, fmin(amount, chart->plot.y.high)));
}

static pk_colour colour_of(const struct pk_change *change) {
    return pk_palette_change(pk_change_verdict(change) == PK_REGRESSED, true);
}

/* Bands may reach beyond it, so that a wide one does not flatten the points. */
static struct pk_axis value_axis(const struct pk_points *points) {
    double low = INFINITY, high = -INFINITY, band_low = INFINITY, band_high = -INFINITY;
    for (size_t i = 0; i < points->items.count; i++) {
        const struct pk_point *point = &points->items.items[i];
        low = fmin(low, pk_weight_real(point->total));
        high = fmax(high, pk_weight_real(point->total));
        band_low = fmin(band_low, point->band.low);
        band_high = fmax(band_high, point->band.high);
    }
    double span = high > low ? high - low : fmax(fabs(high) / 10, 1);
    double bottom = fmax(fmin(band_low, low - span / 20), low - span / 2);
    double top = fmin(fmax(band_high, high + span / 20), high + span / 2);
    return pk_axis_make(low >= 0 ? fmax(bottom, 0) : bottom, top, points->unit, 6, 1, true);
}

/* From the right, so that no flag's pole crosses the text of another. */
static void place_flags(struct chart *chart) {
    const struct pk_trend *trend = chart->trend;
    for (size_t i = trend->changes.count; i-- > 0;) {
        const struct pk_change *change = &trend->changes.items[i];
        if (!pk_change_is_among_largest(trend, change, MOST_FLAGS))
            continue;
        struct flag flag = {change,
                            .x = x_of(chart, change->is_drift ? (double)change->earliest : (double)change->at - 0.5)};
        flag.left = flag.x + FLAG_PX <= chart->plot.x.high_px ? flag.x : fmax(flag.x - FLAG_PX, 0);
        for (size_t other = 0; other < chart->flag_count; other++)
            if (fabs(chart->flags[other].left - flag.left) < FLAG_PX && chart->flags[other].lane >= flag.lane)
                flag.lane = chart->flags[other].lane + 1;
        chart->lanes = flag.lane >= chart->lanes ? flag.lane + 1 : chart->lanes;
        chart->flags[chart->flag_count++] = flag;
    }
}

static double top_of(const struct chart *chart, const struct flag *flag) {
    return chart->plot.y.high_px - (double)(flag->lane + 1) * LANE_PX;
}

static void draw_flag_text(struct chart *chart, const struct flag *flag) {
    enum { GAP_PX = 5, LINE_PX = 13 };
    struct pk_canvas *canvas = chart->plot.canvas;
    const struct pk_change *change = flag->change;
    bool is_left = flag->left < flag->x;
    double x = flag->x + (is_left ? -GAP_PX : GAP_PX), top = top_of(chart, flag), room = FLAG_PX - 2 * GAP_PX;
    enum pk_anchor anchor = is_left ? PK_ANCHOR_END : PK_ANCHOR_START;
    struct pk_amount size = pk_trend_share(pk_weight_real(pk_change_delta(change)), pk_weight_real(change->before),
                                           chart->trend->points.unit);
    pk_canvas_font(canvas, PK_FONT_BOLD, PK_PLOT_FONT_PX);
    const char *where = change->is_drift ? "drift" : chart->trend->points.items.items[change->at].label;
    char heading[256];
    snprintf(heading, sizeof heading, "%s %s",
             pk_canvas_fit(canvas, pk_shorten, &chart->scratch, where,
                           room - pk_canvas_text_width(canvas, size.text) - GAP_PX),
             size.text);
    double width = pk_canvas_text_width(canvas, heading);
    pk_canvas_fill_rect(canvas, PK_COLOUR_PAPER, is_left ? x - width : x, top, width, LINE_PX + 1);
    pk_canvas_text(canvas, PK_COLOUR_INK, x, top + LINE_PX - 2, anchor, heading);
    pk_canvas_font(canvas, PK_FONT_SANS, PK_PLOT_FONT_PX);
    const char *cause = pk_change_cause(change);
    cause = cause ? pk_canvas_fit(canvas, pk_label_function, &chart->scratch, cause, room) : "all in proportion";
    width = pk_canvas_text_width(canvas, cause);
    pk_canvas_fill_rect(canvas, PK_COLOUR_PAPER, is_left ? x - width : x, top + LINE_PX + 1, width, LINE_PX + 1);
    pk_canvas_text(canvas, PK_COLOUR_INK, x, top + 2 * LINE_PX - 2, anchor, cause);
}

static void draw_ranges(const struct chart *chart) {
    const struct pk_axis *y = &chart->plot.y;
    for (size_t i = 0; i < chart->trend->changes.count; i++) {
        const struct pk_change *change = &chart->trend->changes.items[i];
        double shift = change->is_drift ? 0 : 0.5, left = x_of(chart, (double)change->earliest - shift);
        pk_canvas_fill_rect(chart->plot.canvas,
                            pk_colour_mix(PK_COLOUR_PAPER, colour_of(change), change->is_drift ? 0.08 : 0.2), left,
                            y->high_px, x_of(chart, (double)change->latest - shift) - left, y->low_px - y->high_px);
    }
}

static void draw_levels(const struct chart *chart) {
    const struct pk_trend *trend = chart->trend;
    const struct pk_point *points = trend->points.items.items;
    cairo_t *cr = chart->plot.canvas->cr;
    cairo_move_to(cr, x_of(chart, -0.5), y_of(chart, points[0].level));
    for (size_t i = 0, next = 0; i < trend->points.items.count; i++) {
        while (next < trend->changes.count &&
               (trend->changes.items[next].is_drift || trend->changes.items[next].at < i))
            next++;
        if (next < trend->changes.count && trend->changes.items[next].at == i) {
            cairo_line_to(cr, x_of(chart, (double)i - 0.5), y_of(chart, points[i - 1].level));
            cairo_line_to(cr, x_of(chart, (double)i - 0.5), y_of(chart, points[i].level));
        }
        cairo_line_to(cr, x_of(chart, (double)i), y_of(chart, points[i].level));
    }
    pk_canvas_stroke(chart->plot.canvas, PK_COLOUR_COUNTER, 1.5, 0);
}

static void draw_points(const struct chart *chart) {
    const struct pk_points *points = &chart->trend->points;
    struct pk_canvas *canvas = chart->plot.canvas;
    double radius = fmin(3.5, fmax(1, (x_of(chart, 1) - x_of(chart, 0)) / 3));
    for (size_t i = 0; i < points->items.count; i++) {
        struct pk_interval band = points->items.items[i].band;
        if (band.high > band.low)
            pk_canvas_fill_rect(canvas, pk_colour_mix(PK_COLOUR_PAPER, PK_COLOUR_INK, 0.2),
                                x_of(chart, (double)i) - radius / 2, y_of(chart, band.high), radius,
                                y_of(chart, band.low) - y_of(chart, band.high));
    }
    for (size_t i = 0; i < points->items.count; i++) {
        const struct pk_point *point = &points->items.items[i];
        cairo_new_path(canvas->cr);
        cairo_arc(canvas->cr, x_of(chart, (double)i), y_of(chart, pk_weight_real(point->total)), radius, 0, 2 * M_PI);
        pk_canvas_colour(canvas, point->is_outlier ? PK_COLOUR_PAPER : PK_COLOUR_FAINT_INK);
        cairo_fill_preserve(canvas->cr);
        pk_canvas_stroke(canvas, PK_COLOUR_FAINT_INK, fmin(1, radius / 2), 0);
    }
}

static void draw_run_axis(struct chart *chart) {
    const struct pk_trend *trend = chart->trend;
    const struct pk_axis *x = &chart->plot.x;
    struct pk_canvas *canvas = chart->plot.canvas;
    double y = floor(chart->plot.y.low_px) + 0.5;
    size_t stride = (size_t)ceil(TICK_LABEL_PX / (x_of(chart, 1) - x_of(chart, 0)));
    pk_canvas_font(canvas, PK_FONT_SANS, PK_PLOT_FONT_PX);
    pk_canvas_line(canvas, PK_COLOUR_FAINT_INK, x->low_px, y, x->high_px, y);
    for (size_t i = 0; i < trend->points.items.count; i += stride) {
        double at = floor(x_of(chart, (double)i)) + 0.5;
        const char *label =
            pk_canvas_fit(canvas, pk_shorten, &chart->scratch, trend->points.items.items[i].label, TICK_LABEL_PX - 8);
        pk_canvas_line(canvas, PK_COLOUR_FAINT_INK, at, y, at, y + 4);
        if (at + pk_canvas_text_width(canvas, label) / 2 < x->high_px + PK_MARGIN_PX)
            pk_canvas_text(canvas, PK_COLOUR_FAINT_INK, at, y + 17, PK_ANCHOR_MIDDLE, label);
    }
    pk_canvas_text(canvas, PK_COLOUR_FAINT_INK, (x->low_px + x->high_px) / 2, y + 33, PK_ANCHOR_MIDDLE,
                   trend->label_key ? trend->label_key : "run");
}

static void add_sentence(struct chart *chart, struct pk_captions *captions) {
    pk_captions_add(captions, PK_CAPTION_BODY, "%s", pk_out_text(&chart->scratch).at);
    pk_out_clear(&chart->scratch);
}

static void lay_out(struct chart *chart, const char *title, struct pk_captions *captions) {
    const struct pk_trend *trend = chart->trend;
    if (title)
        pk_captions_add(captions, PK_CAPTION_TITLE, "%s", title);
    else
        pk_captions_add(captions, PK_CAPTION_TITLE, "%s by %s", pk_measure_heading(trend->points.measure),
                        trend->label_key ? trend->label_key : "run");
    pk_trend_word_summary(&chart->scratch, trend);
    add_sentence(chart, captions);
    if (trend->gate) {
        pk_trend_word_gate(&chart->scratch, trend);
        add_sentence(chart, captions);
    }
    chart->plot.x = (struct pk_axis){.low = -0.5,
                                     .high = (double)trend->points.items.count - 0.5,
                                     .low_px = LEFT_PX,
                                     .high_px = captions->width - PK_MARGIN_PX};
    place_flags(chart);
    chart->plot.y = value_axis(&trend->points);
    chart->plot.y.high_px = captions->bottom + 14 + (double)chart->lanes * LANE_PX;
    chart->plot.y.low_px = chart->plot.y.high_px + PLOT_PX;
    captions->bottom = chart->plot.y.low_px + AXIS_PX;
    pk_captions_add_key(captions, PK_SWATCH_LINE, PK_COLOUR_COUNTER, "level");
    if (!trend->is_exact)
        pk_captions_add_key(captions, PK_SWATCH_FILL, pk_colour_mix(PK_COLOUR_PAPER, PK_COLOUR_INK, 0.2),
                            "95% interval of a run; outliers are hollow");
    for (size_t i = chart->flag_count; i-- > 0;) {
        pk_trend_word_change(&chart->scratch, trend, chart->flags[i].change);
        add_sentence(chart, captions);
    }
    if (trend->pending) {
        pk_trend_word_pending(&chart->scratch, trend);
        add_sentence(chart, captions);
    }
    pk_captions_add_notes(captions, &trend->points.notes);
}

bool pk_trend_chart_write(struct pk_out *out, enum pk_format format, const struct pk_trend *trend, const char *title,
                          double width_px, struct pk_error *err) {
    struct pk_canvas canvas;
    struct chart chart = {.trend = trend, .plot.canvas = &canvas};
    struct pk_captions captions = {.width = width_px};
    lay_out(&chart, title, &captions);
    bool ok = pk_canvas_open(&canvas, format, &captions, err);
    pk_captions_fini(&captions);
    if (ok) {
        draw_ranges(&chart);
        pk_plot_grid(&chart.plot, "");
        draw_run_axis(&chart);
        for (const struct flag *flag = chart.flags; flag < chart.flags + chart.flag_count; flag++)
            pk_canvas_line(&canvas, colour_of(flag->change), flag->x, top_of(&chart, flag), flag->x,
                           chart.plot.y.low_px);
        draw_points(&chart);
        draw_levels(&chart);
        for (size_t i = 0; i < chart.flag_count; i++)
            draw_flag_text(&chart, &chart.flags[i]);
    }
    pk_out_absorb(out, &chart.scratch);
    return ok && pk_canvas_finish(&canvas, out, err);
}
