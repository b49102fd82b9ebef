/* Works out from two selections how noisy they are. */
#ifndef PK_REPORT_DIFF_NOISE_H
#define PK_REPORT_DIFF_NOISE_H

#include "report/diff/sides.h"

/* Before scaling: numbers the repeats, and gives weights of unknown accuracy what noise can be assumed for them. */
PK_MUST_USE bool pk_diff_noise_prepare(struct pk_diff_pair *pair, struct pk_error *err);
/* After scaling: fills the pair's model, and adds notes on what it assumes. */
PK_MUST_USE bool pk_diff_noise_model(struct pk_diff_pair *pair, struct pk_error *err);

/* The weight of one sample, for a selection that has none itself: the heap's sampling interval if the run states it,
 * or else what the measures in the same unit show. */
double pk_selection_quantum(const struct pk_selection *selection);

#endif
