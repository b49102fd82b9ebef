/* What the panels of a timeline share: two axes on a canvas, and the panels for counters and marks. */
#ifndef PK_RENDER_DRAW_PLOT_H
#define PK_RENDER_DRAW_PLOT_H

#include "render/draw/axis.h"
#include "render/draw/canvas.h"
#include "report/time/timeline.h"

enum { PK_PLOT_FONT_PX = 11, PK_COUNTER_PANEL_PX = 84, PK_MARK_LANE_PX = 30, PK_MAX_MARK_LANES = 6 };

struct pk_plot {
    struct pk_canvas *canvas;
    struct pk_axis x, y;
};

/* Draws the grid, and the values at its left with `per` after each. */
void pk_plot_grid(const struct pk_plot *plot, const char *per);
/* Draws the time axis along the bottom of the plot. */
void pk_plot_time_axis(const struct pk_plot *plot, const char *title);

void pk_counter_range(const struct pk_counter *counter, double *low, double *high);
/* Draws the readings as a line. */
void pk_plot_readings(const struct pk_plot *plot, const struct pk_counter *counter, pk_colour colour);
/* Draws a counter in a panel of its own, PK_COUNTER_PANEL_PX high. */
void pk_plot_counter(struct pk_canvas *canvas, const struct pk_axis *time, const struct pk_counter *counter,
                     double top);

/* One lane for each name of mark. If there are too many names, the last lane has all the rest. */
struct pk_mark_lanes {
    const char *names[PK_MAX_MARK_LANES];
    uint64_t totals[PK_MAX_MARK_LANES];
    size_t count;
    bool overflows;
};

struct pk_mark_lanes pk_mark_lanes_find(const struct pk_timeline *timeline);
/* Draws the lanes, each PK_MARK_LANE_PX high. */
void pk_plot_marks(struct pk_canvas *canvas, const struct pk_axis *time, const struct pk_timeline *timeline,
                   const struct pk_mark_lanes *lanes, double top);

#endif
