/* The formats of `profkit export`. */
#ifndef PK_RENDER_EXPORT_EXPORT_H
#define PK_RENDER_EXPORT_EXPORT_H

#include "report/stacks/export.h"

/* These take the result of pk_export_whole. The first writes gzip. */
PK_MUST_USE bool pk_render_pprof(struct pk_out *out, const struct pk_export *exported, struct pk_error *err);
PK_MUST_USE bool pk_render_callgrind(struct pk_out *out, const struct pk_export *exported, struct pk_error *err);

/* These take the result of pk_export_named. A group of labels becomes the root frame, or a profile of its own. */
PK_MUST_USE bool pk_render_folded(struct pk_out *out, const struct pk_export *exported, struct pk_error *err);
PK_MUST_USE bool pk_render_speedscope(struct pk_out *out, const struct pk_export *exported, struct pk_error *err);

/* The root frame of estimated stacks, in the formats that have no place for a note. */
#define PK_ESTIMATED_ROOT "[estimated stacks]"

#endif
