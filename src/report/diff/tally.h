/* Sums the items of a pair, repeat by repeat, in the form that intervals need. */
#ifndef PK_REPORT_DIFF_TALLY_H
#define PK_REPORT_DIFF_TALLY_H

#include "report/diff/sides.h"
#include "report/stacks/versus.h"

/* Sums the items of both sides into `count` zeroed tallies. `targets[side]` gives each item's tally; if `targets` is
 * NULL, all go to the first. If there are `parents`, each below its child's index, a tally counts in its ancestors too.
 */
PK_MUST_USE bool pk_diff_tally_items(const struct pk_diff_pair *pair, uint32_t *const *targets, const uint32_t *parents,
                                     struct pk_diff_tally *tallies, size_t count, struct pk_error *err);
/* Sums the subtree of each node of the pair's call tree into the tally `node_rows[node]`, and leaves `sampling` alone.
 */
PK_MUST_USE bool pk_diff_tally_subtrees(const struct pk_diff_pair *pair, const struct pk_calltree *calltree,
                                        const uint32_t *node_rows, struct pk_diff_tally *tallies, size_t count,
                                        struct pk_error *err);

/* For rows that share items: sums each item into the tallies of all its rows. */
PK_MUST_USE bool pk_diff_tally_row_items(const struct pk_diff_pair *pair, const pk_row_items *row_items,
                                         struct pk_diff_tally *tallies, size_t count, struct pk_error *err);

#endif
