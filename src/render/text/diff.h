/* A comparison of two runs as text, JSON, CSV or Markdown. */
#ifndef PK_RENDER_TEXT_DIFF_H
#define PK_RENDER_TEXT_DIFF_H

#include "render/format.h"
#include "render/json.h"
#include "render/text/diff_words.h"
#include "report/diff/diff.h"

/* `limit` is the number of rows, or 0 for all. */
void pk_render_diff(struct pk_out *out, const struct pk_style *style, const struct pk_diff *diff, size_t limit);
/* The members of the JSON object, which the caller opens and closes. */
void pk_json_diff(struct pk_json *json, const struct pk_diff *diff, size_t limit);

#endif
