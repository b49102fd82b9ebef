/* Names on boxes and bands, which often have room for only a few letters. Those are best spent on the start of the
 * function's own name, where a table's cut in the middle would leave "ma…tamp". */
#ifndef PK_RENDER_DRAW_LABEL_H
#define PK_RENDER_DRAW_LABEL_H

#include "base/io/out.h"

/* Fits a name into at least one column. The result is `name` or lies in the memory output `scratch`. */
typedef const char *pk_fit_fn(struct pk_out *scratch, const char *name, size_t columns);

/* For a function's name. assets/flame.js takes the same steps when it zooms. */
const char *pk_label_function(struct pk_out *scratch, const char *name, size_t columns);

#endif
