/* A run's summary, in any of the tabular formats. */
#ifndef PK_RENDER_TEXT_SUMMARY_H
#define PK_RENDER_TEXT_SUMMARY_H

#include "render/format.h"
#include "render/json.h"
#include "report/summary.h"

void pk_render_summary(struct pk_out *out, const struct pk_style *style, const struct pk_summary *summary);
/* The object that --json gives, as a member. */
void pk_json_summary(struct pk_json *json, const char *key, const struct pk_summary *summary);

#endif
