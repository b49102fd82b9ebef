#include "report/query/selection.h"

#include <math.h>

void pk_selection_fini(struct pk_selection *selection) {
    pk_vec_free(&selection->items);
    pk_vec_free(&selection->calls.list);
    free(selection->hidden);
    selection->hidden = NULL;
    pk_notes_fini(&selection->notes);
}

struct pk_noise pk_selection_shown_noise(const struct pk_selection *selection, struct pk_noise mean) {
    if (selection->clock.threads) {
        double share = fmin(1, mean.variance / selection->clock.variance);
        double of_whole = (double)selection->clock.threads * selection->clock.tick_variance;
        mean.variance = fmin(mean.variance, mean.variance * (1 - share) + share * of_whole);
    }
    return mean;
}
