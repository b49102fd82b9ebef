#include "report/stats/looks.h"

#include "report/stats/interval.h"

double pk_look_alpha(uint32_t repeats, uint32_t first, uint32_t last) {
    if (repeats == last)
        return first == last ? PK_DIFF_ALPHA : PK_DIFF_ALPHA / 2;
    /* The last look decides the close cases, so it keeps half. Each earlier one comes after half as many again. */
    unsigned early_looks = 0;
    bool due = false;
    for (uint64_t look = first; look < last; look += (look + 1) / 2) {
        early_looks++;
        due |= look == repeats;
    }
    return due ? PK_DIFF_ALPHA / 2 / early_looks : 0;
}
