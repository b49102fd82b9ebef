#include "report/time/rising.h"

enum { ENOUGH_RISES = 6 };

/* Steady: it rises both early and late, in many steps of which none is most of the gain, and what is lost on the way is
 * small beside that. It may stand still in between, as a leak does while its program is idle. */
pk_weight pk_steady_rise(const pk_weight *values, size_t count) {
    if (count < 3)
        return 0;
    size_t steps = count - 1, rises = 0;
    pk_weight gain = values[steps] - values[0], lost = 0, largest = 0;
    for (size_t i = 0; i < steps; i++) {
        pk_weight step = values[i + 1] - values[i];
        rises += step > 0;
        lost -= step < 0 ? step : 0;
        largest = step > largest ? step : largest;
    }
    bool is_one_step = steps < 4 ? 5 * largest > 4 * gain : 2 * largest > gain;
    bool lasts = values[(steps + 1) / 2] > values[0] && values[steps] > values[steps - (steps + 2) / 3];
    return gain > 0 && lasts && (rises >= ENOUGH_RISES || 5 * rises >= 3 * steps) && 4 * lost <= gain && !is_one_step
               ? gain
               : 0;
}
