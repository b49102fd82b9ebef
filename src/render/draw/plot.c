#include "render/draw/plot.h"

#include "render/shorten.h"

#include <math.h>
#include <stdio.h>

enum { TICK_PX = 4, HEADING_PX = 24 };

static double crisp(double px) {
    return floor(px) + 0.5;
}

void pk_plot_grid(const struct pk_plot *plot, const char *per) {
    pk_canvas_font(plot->canvas, PK_FONT_SANS, PK_PLOT_FONT_PX);
    for (unsigned i = 0; i < plot->x.tick_count; i++) {
        double x = crisp(pk_axis_px(&plot->x, pk_axis_tick(&plot->x, i)));
        pk_canvas_line(plot->canvas, PK_COLOUR_GRID, x, plot->y.high_px, x, plot->y.low_px);
    }
    for (unsigned i = 0; i < plot->y.tick_count; i++) {
        double y = crisp(pk_axis_px(&plot->y, pk_axis_tick(&plot->y, i)));
        pk_canvas_line(plot->canvas, PK_COLOUR_GRID, plot->x.low_px, y, plot->x.high_px, y);
        pk_canvas_text(plot->canvas, PK_COLOUR_FAINT_INK, plot->x.low_px - 6, y + 4, PK_ANCHOR_END,
                       pk_axis_label(&plot->y, i, per).text);
    }
}

void pk_plot_time_axis(const struct pk_plot *plot, const char *title) {
    double y = crisp(plot->y.low_px);
    pk_canvas_font(plot->canvas, PK_FONT_SANS, PK_PLOT_FONT_PX);
    pk_canvas_line(plot->canvas, PK_COLOUR_FAINT_INK, plot->x.low_px, y, plot->x.high_px, y);
    for (unsigned i = 0; i < plot->x.tick_count; i++) {
        double x = crisp(pk_axis_px(&plot->x, pk_axis_tick(&plot->x, i)));
        pk_canvas_line(plot->canvas, PK_COLOUR_FAINT_INK, x, y, x, y + TICK_PX);
        pk_canvas_text(plot->canvas, PK_COLOUR_FAINT_INK, x, y + 17, PK_ANCHOR_MIDDLE,
                       pk_axis_label(&plot->x, i, "").text);
    }
    pk_canvas_text(plot->canvas, PK_COLOUR_FAINT_INK, (plot->x.low_px + plot->x.high_px) / 2, y + 33, PK_ANCHOR_MIDDLE,
                   title);
}

void pk_counter_range(const struct pk_counter *counter, double *low, double *high) {
    *low = *high = 0;
    for (size_t i = 0; i < counter->readings.count; i++) {
        *low = fmin(*low, (double)counter->readings.items[i].value);
        *high = fmax(*high, (double)counter->readings.items[i].value);
    }
}

void pk_plot_readings(const struct pk_plot *plot, const struct pk_counter *counter, pk_colour colour) {
    enum { MAX_DOTS = 40 };
    cairo_t *cr = plot->canvas->cr;
    /* Where readings are few, dots tell what was measured from what lies between. */
    for (int pass = 0; pass < (counter->readings.count <= MAX_DOTS ? 2 : 1); pass++) {
        double last_y = 0;
        for (size_t i = 0; i < counter->readings.count; i++) {
            const struct pk_reading *reading = &counter->readings.items[i];
            double x = pk_axis_px(&plot->x, fmax(plot->x.low, fmin(plot->x.high, (double)reading->time)));
            double y = pk_axis_px(&plot->y, (double)reading->value);
            if (pass) {
                cairo_new_sub_path(cr);
                cairo_arc(cr, x, y, 1, 0, 2 * M_PI);
            } else {
                /* RSS is noted when it has changed, so a reading holds until the next. */
                if (i && counter->is_rss)
                    cairo_line_to(cr, x, last_y);
                cairo_line_to(cr, x, last_y = y);
            }
        }
        pk_canvas_stroke(plot->canvas, colour, 1.5, 0);
    }
}

/* The name of a panel or a lane, and a remark, above its left end. */
static void draw_heading(struct pk_canvas *canvas, const struct pk_axis *time, double y, const char *name,
                         const char *remark) {
    struct pk_out scratch = {0};
    pk_canvas_font(canvas, PK_FONT_SANS, PK_PLOT_FONT_PX);
    name = pk_canvas_fit(canvas, pk_shorten, &scratch, name, (time->high_px - time->low_px) / 2);
    pk_canvas_text(canvas, PK_COLOUR_INK, time->low_px, y, PK_ANCHOR_START, name);
    pk_canvas_text(canvas, PK_COLOUR_FAINT_INK, time->low_px + pk_canvas_text_width(canvas, name) + 8, y,
                   PK_ANCHOR_START, remark);
    pk_out_absorb(&canvas->scratch, &scratch);
}

void pk_plot_counter(struct pk_canvas *canvas, const struct pk_axis *time, const struct pk_counter *counter,
                     double top) {
    double low, high;
    pk_counter_range(counter, &low, &high);
    struct pk_plot plot = {canvas, *time, pk_axis_make(low, high, counter->unit, 3, 1, true)};
    plot.y.high_px = top + HEADING_PX;
    plot.y.low_px = top + PK_COUNTER_PANEL_PX - 4;
    pk_plot_grid(&plot, "");
    pk_plot_readings(&plot, counter, PK_COLOUR_COUNTER);
    char remark[128] = "";
    if (counter->readings.count) {
        int64_t last = counter->readings.items[counter->readings.count - 1].value;

        snprintf(remark, sizeof remark, "last %s %.24s", pk_format_amount(pk_weight_of(last), counter->unit).text,
                 pk_unit_is_scaled(counter->unit) ? "" : counter->unit);
    }
    draw_heading(canvas, time, top + HEADING_PX - 7, counter->is_rss ? "RSS" : counter->name, remark);
}

static size_t find_lane(const struct pk_mark_lanes *lanes, const char *name) {
    size_t lane = 0;
    while (lane < lanes->count && lane < PK_MAX_MARK_LANES - 1 && strcmp(lanes->names[lane], name) != 0)
        lane++;
    return lane;
}

struct pk_mark_lanes pk_mark_lanes_find(const struct pk_timeline *timeline) {
    struct pk_mark_lanes lanes = {0};
    for (size_t i = 0; i < timeline->marks.count; i++) {
        const struct pk_mark *mark = &timeline->marks.items[i];
        size_t lane = find_lane(&lanes, mark->name);
        if (lane == lanes.count)
            lanes.names[lanes.count++] = mark->name;
        lanes.overflows |= strcmp(lanes.names[lane], mark->name) != 0;
        lanes.totals[lane] += mark->count;
    }
    return lanes;
}

void pk_plot_marks(struct pk_canvas *canvas, const struct pk_axis *time, const struct pk_timeline *timeline,
                   const struct pk_mark_lanes *lanes, double top) {
    for (size_t lane = 0; lane < lanes->count; lane++) {
        double y = crisp(top + (double)(lane + 1) * PK_MARK_LANE_PX - 6);
        char remark[64];
        snprintf(remark, sizeof remark, "%s mark%s",
                 pk_format_amount(pk_weight_of_unsigned(lanes->totals[lane]), PK_UNIT_COUNT).text,
                 lanes->totals[lane] == 1 ? "" : "s");
        draw_heading(canvas, time, y - 9, lanes->overflows && lane + 1 == lanes->count ? "other" : lanes->names[lane],
                     remark);
        pk_canvas_line(canvas, PK_COLOUR_GRID, time->low_px, y, time->high_px, y);
    }
    for (size_t i = 0; i < timeline->marks.count; i++) {
        const struct pk_mark *mark = &timeline->marks.items[i];
        double y = top + (double)(find_lane(lanes, mark->name) + 1) * PK_MARK_LANE_PX - 6;
        cairo_move_to(canvas->cr, pk_axis_px(time, (double)mark->time), y - 4);
        cairo_rel_line_to(canvas->cr, 0, 9);
    }
    pk_canvas_stroke(canvas, PK_COLOUR_COUNTER, 1, 0);
}
