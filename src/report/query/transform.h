/* The one stage that changes stacks, after the filters. It never changes a total.
 *
 * Names are rewritten first. Then a stack is cut to its --root and its --prune, loses its hidden frames, and is
 * collapsed; under a group such as `module`, neighbours of one name become one frame. The results are further stacks
 * of the same run, so that all its measures share them. */
#ifndef PK_REPORT_QUERY_TRANSFORM_H
#define PK_REPORT_QUERY_TRANSFORM_H

#include "report/notes.h"
#include "report/query/query.h"

#define PK_OUTSIDE_ROOT_NAME "[other]"

struct pk_transform {
    pk_stack_id *stacks; /* by recorded stack: what it becomes; NULL if each stays as it is */
    /* By frame: those that the results still hold, but that count as their callers. Where hiding is all there is to do,
     * this spares building a second tree. */
    bool *hidden;
};

/* `measure` decides whether allocation wrappers are hidden. `notes` may be NULL. The same query never adds to the run's
 * frames a second time. On failure too, release `out` with pk_transform_fini. */
PK_MUST_USE bool pk_transform_init(struct pk_transform *out, struct pk_run *run, const struct pk_query *query,
                                   const char *measure, struct pk_notes *notes, struct pk_error *err);
void pk_transform_fini(struct pk_transform *transform);

static inline pk_stack_id pk_transform_stack(const struct pk_transform *transform, pk_stack_id stack) {
    return transform->stacks ? transform->stacks[stack] : stack;
}

#endif
