/* A histogram as horizontal bars, which leaves room for every bucket's name. Counts and bytes stand side by side. */
#include "render/draw/chart.h"

#include "render/draw/axis.h"
#include "render/draw/canvas.h"
#include "render/text/hist.h"

#include <math.h>
#include <stdio.h>

enum { ROW_PX = 20, BAR_PX = 15, FONT_PX = 11, HEADING_PX = 30, AXIS_PX = 24, GAP_PX = 18, FIGURE_PX = 116 };
enum { TWO_PANELS_FROM_PX = 700 };

struct panel {
    struct pk_hist_column column;
    double left, right, top;
};

/* Half the width of the bar's 95% interval. Only the selected measure has one. */
static double margin_of(const struct pk_hist *hist, const struct panel *panel, const struct pk_bucket *bucket) {
    return panel->column.selected && hist->selection.accuracy == PK_SAMPLED ? pk_noise_margin(bucket->noise) : 0;
}

static struct pk_axis draw_axis(struct pk_canvas *canvas, const struct pk_hist *hist, const struct panel *panel) {
    double low = 0, high = 0, bottom = panel->top + (double)hist->buckets.count * ROW_PX;
    for (size_t i = 0; i < hist->buckets.count; i++) {
        const struct pk_bucket *bucket = &hist->buckets.items[i];
        double value = pk_weight_real(pk_hist_value(&panel->column, bucket));
        low = fmin(low, value);
        high = fmax(high, value + margin_of(hist, panel, bucket));
    }
    double right = panel->right - FIGURE_PX;
    struct pk_axis axis = pk_axis_make(low, high, panel->column.unit, (unsigned)((right - panel->left) / 55), 1, false);
    axis.low_px = panel->left;
    axis.high_px = right;
    for (unsigned i = 0; i < axis.tick_count; i++) {
        double x = floor(pk_axis_px(&axis, pk_axis_tick(&axis, i))) + 0.5;
        pk_canvas_line(canvas, PK_COLOUR_GRID, x, panel->top, x, bottom + 3);
        pk_canvas_text(canvas, PK_COLOUR_FAINT_INK, x, bottom + 16, PK_ANCHOR_MIDDLE, pk_axis_label(&axis, i, "").text);
    }
    return axis;
}

static void draw_panel(struct pk_canvas *canvas, const struct pk_hist *hist, const struct panel *panel,
                       pk_colour colour) {
    pk_canvas_font(canvas, PK_FONT_BOLD, FONT_PX);
    pk_canvas_text(canvas, PK_COLOUR_INK, panel->left, panel->top - 7, PK_ANCHOR_START,
                   pk_measure_heading(panel->column.measure));
    pk_canvas_font(canvas, PK_FONT_SANS, FONT_PX);
    struct pk_axis axis = draw_axis(canvas, hist, panel);
    double zero = pk_axis_px(&axis, 0);
    for (size_t i = 0; i < hist->buckets.count; i++) {
        const struct pk_bucket *bucket = &hist->buckets.items[i];
        pk_weight weight = pk_hist_value(&panel->column, bucket);
        if (!weight)
            continue;
        double value = pk_weight_real(weight), margin = margin_of(hist, panel, bucket);
        double y = panel->top + ((double)i + 0.5) * ROW_PX, length = pk_axis_px(&axis, value) - zero;
        length = copysign(fmax(fabs(length), 1), value);
        pk_canvas_fill_rect(canvas, bucket->has_range ? colour : pk_colour_mix(colour, PK_COLOUR_INK, 0.35), zero,
                            y - BAR_PX / 2.0, length, BAR_PX);
        double reach = fmax(zero + fmax(length, 0), pk_axis_px(&axis, value + margin));
        if (margin > 0)
            pk_canvas_line(canvas, PK_COLOUR_INK, pk_axis_px(&axis, fmax(axis.low, value - margin)), y,
                           pk_axis_px(&axis, value + margin), y);
        char figure[96];
        double percent = pk_weight_percent(weight, panel->column.total);
        snprintf(figure, sizeof figure,
                 axis.low < 0     ? "%s"
                 : percent < 0.05 ? "%s (<0.1%%)"
                                  : "%s (%.1f%%)",
                 pk_format_amount(weight, panel->column.unit).text, percent);
        pk_canvas_text(canvas, PK_COLOUR_INK, reach + 5, y + 4, PK_ANCHOR_START, figure);
    }
}

/* Returns where the names end. */
static double draw_names(struct pk_canvas *canvas, const struct pk_hist *hist, double top) {
    double right = 0;
    pk_canvas_font(canvas, PK_FONT_SANS, FONT_PX);
    for (size_t i = 0; i < hist->buckets.count; i++)
        right = fmax(right, PK_MARGIN_PX + pk_canvas_text_width(canvas, hist->buckets.items[i].name));
    for (size_t i = 0; i < hist->buckets.count; i++)
        pk_canvas_text(canvas, PK_COLOUR_INK, right, top + ((double)i + 0.5) * ROW_PX + 4, PK_ANCHOR_END,
                       hist->buckets.items[i].name);
    return right;
}

bool pk_hist_chart_write(struct pk_out *out, enum pk_format format, const struct pk_hist *hist, const char *title,
                         double width_px, struct pk_error *err) {
    const struct pk_selection *selection = &hist->selection;
    struct pk_captions captions = {.width = width_px};
    if (title)
        pk_captions_add(&captions, PK_CAPTION_TITLE, "%s", title);
    else
        pk_captions_add(&captions, PK_CAPTION_TITLE, "%s by %s", pk_measure_heading(selection->measure),
                        selection->group);
    pk_captions_add_selection(&captions, "", selection);
    double top = captions.bottom + HEADING_PX;
    captions.bottom = top + (double)hist->buckets.count * ROW_PX + AXIS_PX;
    if (selection->accuracy == PK_SAMPLED)
        pk_captions_add_key(&captions, PK_SWATCH_LINE, PK_COLOUR_INK, "95% interval");
    pk_captions_add_notes(&captions, &selection->notes);

    struct pk_canvas canvas;
    bool opened = pk_canvas_open(&canvas, format, &captions, err);
    pk_captions_fini(&captions);
    if (!opened)
        return false;
    struct pk_hist_column columns[2];
    size_t count = pk_hist_columns(hist, columns);
    if (width_px < TWO_PANELS_FROM_PX)
        count = 1;
    double left = ceil(draw_names(&canvas, hist, top)) + 8;
    double share = (width_px - PK_MARGIN_PX + GAP_PX - left) / (double)count;
    for (size_t i = 0; i < count; i++) {
        struct panel panel = {columns[i], left + (double)i * share, left + (double)(i + 1) * share - GAP_PX, top};
        draw_panel(&canvas, hist, &panel, pk_palette_series(i));
    }
    return pk_canvas_finish(&canvas, out, err);
}
