#include "report/rising.h"

/* Steady: most steps go up, what is lost on the way is small beside the gain, and no one step is most of it. */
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
    return gain > 0 && 5 * rises >= 3 * steps && 4 * lost <= gain && !is_one_step ? gain : 0;
}
