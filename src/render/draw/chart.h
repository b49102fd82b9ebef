/* Charts, drawn with Cairo as SVG, PNG or PDF. */
#ifndef PK_RENDER_DRAW_CHART_H
#define PK_RENDER_DRAW_CHART_H

#include "render/format.h"
#include "report/time/hist.h"
#include "report/time/timeline.h"

enum { PK_CHART_MAX_BANDS = 24 }; /* beside "other" */
enum { PK_CHART_MIN_WIDTH_PX = 400, PK_CHART_MIN_HEIGHT_PX = 100, PK_CHART_MAX_PX = 10000 };

struct pk_timeline_chart {
    const struct pk_timeline *timeline;
    const struct pk_timeline *base; /* or NULL. Its total is overlaid, so it needs the same units. */
    const char *title;              /* or NULL */
    double width_px;
    double height_px; /* of the main plot; text, counters and marks add to it */
    bool bare;        /* without RSS, counters and marks */
};

/* The most points that get a pixel each in a chart this wide. */
size_t pk_timeline_chart_points(double width_px);

PK_MUST_USE bool pk_timeline_chart_write(struct pk_out *out, enum pk_format format,
                                         const struct pk_timeline_chart *chart, struct pk_error *err);
/* `title` may be NULL. */
PK_MUST_USE bool pk_hist_chart_write(struct pk_out *out, enum pk_format format, const struct pk_hist *hist,
                                     const char *title, double width_px, struct pk_error *err);

#endif
