/* The figures of a timeline, as JSON or CSV. */
#ifndef PK_RENDER_TEXT_TIMELINE_H
#define PK_RENDER_TEXT_TIMELINE_H

#include "render/format.h"
#include "report/time/timeline.h"

/* `base` may be NULL. */
void pk_render_timeline(struct pk_out *out, enum pk_format format, const struct pk_timeline *timeline,
                        const struct pk_timeline *base);

#endif
