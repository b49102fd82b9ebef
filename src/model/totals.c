#include "model/totals.h"

struct pk_scope pk_run_scope(const struct pk_run *run, uint32_t measure) {
    struct pk_scope scope = {.one_profile = run->kind == PK_RUN_SERIES};
    for (uint32_t i = 0; i < run->profiles.count; i++) {
        if (run->profiles.items[i].measures >> measure & 1) {
            scope.profile = i;
            scope.divisor++;
        }
    }
    if (run->kind != PK_RUN_REPEATS || !scope.divisor)
        scope.divisor = 1;
    return scope;
}

void pk_sum_subtrees(const struct pk_tree *tree, pk_weight *weights) {
    for (uint32_t node = pk_tree_size(tree) - 1; node > 0; node--)
        weights[tree->nodes.items[node].parent] += weights[node];
}

void pk_sum_cumulative(const struct pk_tree *tree, const uint32_t *outermost, pk_weight *weights, pk_weight *cum) {
    for (uint32_t node = pk_tree_size(tree) - 1; node > 0; node--) {
        weights[tree->nodes.items[node].parent] += weights[node];
        cum[outermost[node]] += weights[node];
    }
}
