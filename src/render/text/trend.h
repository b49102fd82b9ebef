/* A trend as text, Markdown, CSV or JSON. */
#ifndef PK_RENDER_TEXT_TREND_H
#define PK_RENDER_TEXT_TREND_H

#include "render/format.h"
#include "report/history/result.h"

/* Text and Markdown list the last `limit` runs and the `limit` largest changes; 0 means all. */
void pk_render_trend(struct pk_out *out, const struct pk_style *style, const struct pk_trend *trend, size_t limit);

#endif
