/* Flame graphs: an interactive SVG, or the same picture as PNG or PDF. */
#ifndef PK_RENDER_FLAME_FLAME_H
#define PK_RENDER_FLAME_FLAME_H

#include "render/flame/spec.h"
#include "render/format.h"

/* The share of the whole below which a frame is not drawn. */
double pk_flame_least(double width_px, double min_width_px);

PK_MUST_USE bool pk_flame_write(struct pk_out *out, enum pk_format format, const struct pk_flame_spec *spec,
                                struct pk_error *err);

#endif
