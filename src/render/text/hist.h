/* The figures of a histogram, as text or Markdown with bars, or as JSON or CSV. */
#ifndef PK_RENDER_TEXT_HIST_H
#define PK_RENDER_TEXT_HIST_H

#include "render/format.h"
#include "report/time/hist.h"

void pk_render_hist(struct pk_out *out, const struct pk_style *style, const struct pk_hist *hist);

/* One measure of a histogram. */
struct pk_hist_column {
    const char *measure, *unit;
    bool selected; /* otherwise it is the other one of count and bytes */
    pk_weight total;
};

/* Fills in the selected measure, then its partner if there is one, and returns how many that is. */
size_t pk_hist_columns(const struct pk_hist *hist, struct pk_hist_column columns[2]);
pk_weight pk_hist_value(const struct pk_hist_column *column, const struct pk_bucket *bucket);

#endif
