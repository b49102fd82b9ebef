/* A run's labels, as `info` lists them. */
#ifndef PK_RENDER_TEXT_LABELS_H
#define PK_RENDER_TEXT_LABELS_H

#include "render/format.h"
#include "render/json.h"
#include "report/query/labels.h"

/* One line of prose, or nothing if there are none. */
void pk_render_labels(struct pk_out *out, const struct pk_style *style, const pk_label_list *labels);
/* The member "labels". */
void pk_json_labels(struct pk_json *json, const pk_label_list *labels);

#endif
