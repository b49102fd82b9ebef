/* The sentences at the head of a diff. */
#ifndef PK_RENDER_TEXT_DIFF_WORDS_H
#define PK_RENDER_TEXT_DIFF_WORDS_H

#include "report/diff/result.h"

/* An end of an interval around `delta`. It keeps every digit where the interval is a point. */
static inline pk_weight pk_interval_end(double end, pk_weight delta) {
    return end == pk_weight_real(delta) ? delta : end < -0x1.fp62 ? -PK_WEIGHT_MAX : pk_weight_of_real(end);
}

/* What happened and where, in a few sentences, unescaped, the verdict first. Names are shortened to `name_columns`
 * unless that is 0. Release `sentences`, which must start zeroed, with pk_strtab_fini. */
PK_MUST_USE bool pk_describe_diff(const struct pk_diff *diff, size_t name_columns, struct pk_strtab *sentences,
                                  struct pk_error *err);

#endif
