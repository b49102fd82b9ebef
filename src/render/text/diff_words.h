/* The sentences at the head of a diff. */
#ifndef PK_RENDER_TEXT_DIFF_WORDS_H
#define PK_RENDER_TEXT_DIFF_WORDS_H

#include "report/diff/result.h"

/* An end of an interval around `delta`. It keeps every digit where the interval is a point. */
static inline pk_weight pk_interval_end(double end, pk_weight delta) {
    return end == pk_weight_real(delta) ? delta : end < -0x1.fp62 ? -PK_WEIGHT_MAX : pk_weight_of_real(end);
}

/* Whether there is a cause, and most of its change lies in what it calls. One that holds nearly the whole run has most
 * of any change, so it counts only if it also calls the place that has. */
static inline bool pk_diff_is_spread(const struct pk_diff *diff) {
    const struct pk_diff_row *cause = &diff->cause;
    bool is_whole = pk_weight_percent(cause->cum[PK_SIDE_BASE], diff->pair->sides[PK_SIDE_BASE].total) >= 90;
    return cause->name && pk_weight_percent(pk_diff_delta(cause->self), pk_diff_delta(cause->cum)) <= 50 &&
           (!is_whole || (diff->cause_step && diff->cause_step < diff->path.count &&
                          pk_weight_percent(diff->path_base, diff->pair->sides[PK_SIDE_BASE].total) < 90));
}

/* What happened and where, in a few sentences, unescaped, the verdict first. Names are shortened to `name_columns`
 * unless that is 0. Release `sentences`, which must start zeroed, with pk_strtab_fini. */
PK_MUST_USE bool pk_describe_diff(const struct pk_diff *diff, size_t name_columns, struct pk_strtab *sentences,
                                  struct pk_error *err);

#endif
