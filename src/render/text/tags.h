/* A run's tags, as `info` lists them. */
#ifndef PK_RENDER_TEXT_TAGS_H
#define PK_RENDER_TEXT_TAGS_H

#include "model/run.h"
#include "render/format.h"
#include "render/json.h"

/* One line of prose, or nothing if there are none. */
void pk_render_tags(struct pk_out *out, const struct pk_style *style, const struct pk_run *run);
/* The member "tags". */
void pk_json_tags(struct pk_json *json, const struct pk_run *run);

#endif
