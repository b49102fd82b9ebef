/* Finds a program's own allocation wrappers, such as Redis's zmalloc, from the shape of its heap's stacks.
 *
 * A wrapper does nothing but allocate, from one place in its code, whatever size its many callers ask for. A
 * constructor has many callers too, but one size. A name such as "ngx_alloc" lowers the number of callers that it
 * takes. */
#ifndef PK_REPORT_QUERY_OWN_WRAPPERS_H
#define PK_REPORT_QUERY_OWN_WRAPPERS_H

#include "model/run.h"

/* Adds their names to `names`, the innermost and then the largest first. `known` is by frame, and has the standard
 * wrappers. The result depends on the run alone, so all its measures and windows agree. */
PK_MUST_USE bool pk_own_wrappers_find(struct pk_run *run, const bool *known, struct pk_strtab *names,
                                      struct pk_error *err);

#endif
