/* The figures of timelines and histograms as tables and JSON. */
#ifndef PK_RENDER_SERIES_H
#define PK_RENDER_SERIES_H

#include "render/format.h"
#include "render/json.h"
#include "report/hist.h"
#include "report/timeline.h"

/* The members of the JSON object, which the caller opens and closes. */
void pk_json_timeline(struct pk_json *json, const struct pk_timeline *timeline);
void pk_json_hist(struct pk_json *json, const struct pk_hist *hist);

/* As JSON or CSV. `base` may be NULL. */
void pk_render_timeline(struct pk_out *out, enum pk_format format, const struct pk_timeline *timeline,
                        const struct pk_timeline *base);
/* As text or Markdown with bars, or as JSON or CSV. */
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
