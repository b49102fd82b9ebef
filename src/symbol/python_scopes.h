/* Qualified names for the functions of Python 3.9 and 3.10, which keep only their own. They are worked out from the
 * indentation of the source. A zeroed one is empty. */
#ifndef PK_SYMBOL_PYTHON_SCOPES_H
#define PK_SYMBOL_PYTHON_SCOPES_H

#include "model/run.h"

struct pk_python_scopes {
    struct pk_strtab paths, names;
    PK_VEC(struct pk_python_lines) files; /* by path - 1 */
};

/* Puts `Cache.load` in place of `load`, if the frame's file can be read and starts that function at `first_line`. */
PK_MUST_USE bool pk_python_qualify(struct pk_python_scopes *scopes, struct pk_run *run, struct pk_frame *frame,
                                   uint64_t first_line, struct pk_error *err);
void pk_python_scopes_fini(struct pk_python_scopes *scopes);

#endif
