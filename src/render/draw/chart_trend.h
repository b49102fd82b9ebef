/* A trend as a chart: its points with their bands, its levels, and its changes. */
#ifndef PK_RENDER_DRAW_CHART_TREND_H
#define PK_RENDER_DRAW_CHART_TREND_H

#include "render/format.h"
#include "report/history/result.h"

/* `title` may be NULL. */
PK_MUST_USE bool pk_trend_chart_write(struct pk_out *out, enum pk_format format, const struct pk_trend *trend,
                                      const char *title, double width_px, struct pk_error *err);

#endif
