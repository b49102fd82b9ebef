/* The flame graph as SVG. It is complete without its script, assets/flame.js, which documents the data attributes. */
#ifndef PK_RENDER_FLAME_SVG_H
#define PK_RENDER_FLAME_SVG_H

#include "render/flame/page.h"

/* Ends the page's captions. */
void pk_flame_write_svg(struct pk_out *out, struct pk_flame_page *page);

#endif
