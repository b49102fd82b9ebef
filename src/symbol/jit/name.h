/* What the name that a JIT compiler gives its code says, without the tier: all versions of a function are one frame. */
#ifndef PK_SYMBOL_JIT_NAME_H
#define PK_SYMBOL_JIT_NAME_H

#include "model/run.h"

/* Sets the frame's function, file, line, kind and language. A name of no known shape stays as it is, and keeps the
 * frame's language. */
PK_MUST_USE bool pk_jit_name_read(struct pk_run *run, struct pk_text name, struct pk_frame *frame,
                                  struct pk_error *err);

#endif
