/* A linear axis with round ticks, all in one human unit. */
#ifndef PK_RENDER_DRAW_AXIS_H
#define PK_RENDER_DRAW_AXIS_H

#include "model/units.h"

#define PK_UNIT_SHARE "share" /* 1 is shown as 100% */

struct pk_axis {
    double low, high;   /* in the data's unit, as are the ticks */
    double first, step; /* of the ticks */
    unsigned tick_count;
    double factor;      /* what a label's number is multiplied by to give the value */
    const char *suffix; /* of a label: " MiB", "k" */
    int decimals;
    double low_px, high_px; /* set by the caller */
};

/* Has about `ticks` steps, never more, and none below `least_step`. With `widen`, the ends move out to the next ticks.
 */
struct pk_axis pk_axis_make(double low, double high, const char *unit, unsigned ticks, double least_step, bool widen);

static inline double pk_axis_tick(const struct pk_axis *axis, unsigned index) {
    return axis->first + index * axis->step;
}

static inline double pk_axis_px(const struct pk_axis *axis, double value) {
    return axis->low_px + (value - axis->low) / (axis->high - axis->low) * (axis->high_px - axis->low_px);
}

/* "0", "1.5 s", "20 MiB/s". `per` follows the unit. */
struct pk_amount pk_axis_label(const struct pk_axis *axis, unsigned index, const char *per);

#endif
