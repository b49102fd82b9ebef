/* Fits a C++, Rust, Go or other name into a width, giving up the least telling parts first. */
#ifndef PK_RENDER_SHORTEN_H
#define PK_RENDER_SHORTEN_H

#include "base/io/out.h"

/* Replaces the content of the memory output `scratch`, and returns the result, unescaped, or `name` if it fits. */
const char *pk_shorten(struct pk_out *scratch, const char *name, size_t columns);

#endif
