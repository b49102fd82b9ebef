/* A comparison of two runs as text, JSON, CSV or Markdown. */
#ifndef PK_RENDER_TEXT_DIFF_H
#define PK_RENDER_TEXT_DIFF_H

#include "render/format.h"
#include "render/json.h"
#include "report/diff/diff.h"

/* `limit` is the number of rows, or 0 for all. */
void pk_render_diff(struct pk_out *out, const struct pk_style *style, const struct pk_diff *diff, size_t limit);
/* The members of the JSON object, which the caller opens and closes. */
void pk_json_diff(struct pk_json *json, const struct pk_diff *diff, size_t limit);

/* An end of an interval around `delta`. It keeps every digit where the interval is a point. */
static inline pk_weight pk_interval_end(double end, pk_weight delta) {
    return end == pk_weight_real(delta) ? delta : end < -0x1.fp62 ? -PK_WEIGHT_MAX : pk_weight_of_real(end);
}

/* What happened and where, in a few sentences, unescaped, the verdict first. Names are shortened to `name_columns`
 * unless that is 0. Release `sentences`, which must start zeroed, with pk_notes_fini. */
PK_MUST_USE bool pk_describe_diff(const struct pk_diff *diff, size_t name_columns, struct pk_notes *sentences,
                                  struct pk_error *err);

#endif
