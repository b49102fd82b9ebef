/* When to look at runs that are still growing. Each look is another chance of a false alarm, so the looks are fixed
 * beforehand and share one error rate between them. */
#ifndef PK_REPORT_STATS_LOOKS_H
#define PK_REPORT_STATS_LOOKS_H

#include <stdint.h>

/* The error rate that a look after `repeats` may spend, or 0 if none is due then. The looks run from `first` to `last`
 * repeats, with 1 <= first <= last, and their rates add up to PK_DIFF_ALPHA. */
double pk_look_alpha(uint32_t repeats, uint32_t first, uint32_t last);

#endif
