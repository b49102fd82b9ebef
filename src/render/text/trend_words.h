/* The sentences of a trend, which its table and its chart share. Each is appended unescaped, on one line. */
#ifndef PK_RENDER_TEXT_TREND_WORDS_H
#define PK_RENDER_TEXT_TREND_WORDS_H

#include "report/history/result.h"

/* "cpu over 40 runs: 1 lasting change. Runs vary by ±6.0%." */
void pk_trend_word_summary(struct pk_out *out, const struct pk_trend *trend);
/* "Regressed at 1a2b3c: +8.1% (+6.2% to +10.0%), from 1.00 s to 1.08 s." */
void pk_trend_word_change(struct pk_out *out, const struct pk_trend *trend, const struct pk_change *change);
/* What the gate found. */
void pk_trend_word_gate(struct pk_out *out, const struct pk_trend *trend);
/* What the last runs do, if they are off their level. */
void pk_trend_word_pending(struct pk_out *out, const struct pk_trend *trend);

/* An amount as a percentage of `base`, with its sign; as it is, if there is no base or it would round to nothing. */
struct pk_amount pk_trend_share(double amount, double base, const char *unit);
/* The function to name for a change, or NULL. */
const char *pk_change_cause(const struct pk_change *change);
/* Whether fewer than `most` of the trend's changes are larger. */
bool pk_change_is_among_largest(const struct pk_trend *trend, const struct pk_change *change, size_t most);

#endif
