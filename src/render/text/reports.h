/* The reports `top`, `tree` and `callers`, as text, JSON, CSV or Markdown. */
#ifndef PK_RENDER_TEXT_REPORTS_H
#define PK_RENDER_TEXT_REPORTS_H

#include "render/format.h"
#include "report/diff/result.h"
#include "report/stacks/callers.h"
#include "report/stacks/outline.h"
#include "report/stacks/top.h"

void pk_render_top(struct pk_out *out, const struct pk_style *style, const struct pk_top *top);
/* `diff` is that of the same two runs if the report has a base, and otherwise NULL. */
void pk_render_outline(struct pk_out *out, const struct pk_style *style, const struct pk_outline *outline,
                       const struct pk_diff *diff);
void pk_render_callers(struct pk_out *out, const struct pk_style *style, const struct pk_callers *callers,
                       const struct pk_diff *diff);

#endif
