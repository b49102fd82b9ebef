/* Works out from two selections how noisy they are, and sums their items in the form that intervals need. */
#ifndef PK_REPORT_DIFF_NOISE_H
#define PK_REPORT_DIFF_NOISE_H

#include "report/diff/sides.h"

/* Before scaling: numbers the repeats, and gives weights of unknown accuracy what noise can be assumed for them. */
PK_MUST_USE bool pk_diff_noise_prepare(struct pk_diff_pair *pair, struct pk_error *err);
/* After scaling: fills the pair's model, and adds notes on what it assumes. */
PK_MUST_USE bool pk_diff_noise_model(struct pk_diff_pair *pair, struct pk_error *err);

/* Sums the items of both sides into `count` zeroed tallies. `cells[side]` gives each item's tally; if `cells` is NULL,
 * all go to the first. If there are `parents`, each below its child's index, a tally counts in its ancestors too. */
PK_MUST_USE bool pk_diff_tally_items(const struct pk_diff_pair *pair, uint32_t *const *cells, const uint32_t *parents,
                                     struct pk_diff_tally *tallies, size_t count, struct pk_error *err);

#endif
