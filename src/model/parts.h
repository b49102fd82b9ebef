/* What each profile added to a run of parts, whose samples are only the sums. It stays on disk until it is asked for.
 * The first profile has what the others leave, so a run of one profile keeps nothing. */
#ifndef PK_MODEL_PARTS_H
#define PK_MODEL_PARTS_H

#include "model/run.h"

/* These keep what the newest profile adds between them. */
static inline void pk_parts_begin(struct pk_run *run) {
    run->keeps_shares = run->kind == PK_RUN_PARTS && run->profiles.count > 1;
}

PK_MUST_USE bool pk_parts_finish(struct pk_run *run, struct pk_error *err);

typedef bool pk_part_fn(void *context, struct pk_sample sample, pk_weight weight, struct pk_noise noise,
                        struct pk_error *err);
/* Visits each profile's share of each sample of a measure that has been read. Fails for a run that was stored without.
 */
PK_MUST_USE bool pk_parts_visit(const struct pk_run *run, uint32_t measure, pk_part_fn *visit, void *context,
                                struct pk_error *err);

#endif
