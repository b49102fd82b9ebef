/* Tells a steady rise, which is what a leak looks like, from a step, a spike and noise. */
#ifndef PK_REPORT_TIME_RISING_H
#define PK_REPORT_TIME_RISING_H

#include "model/weight.h"

/* Points of a timeline that are enough to tell. */
enum { PK_RISING_POINTS = 40 };

/* How much the values gained from the first to the last if they rose steadily; otherwise 0. */
pk_weight pk_steady_rise(const pk_weight *values, size_t count);

#endif
