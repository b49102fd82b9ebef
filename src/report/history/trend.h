/* Finds the lasting changes in a measure over many stored runs, and the functions behind them. */
#ifndef PK_REPORT_HISTORY_TREND_H
#define PK_REPORT_HISTORY_TREND_H

#include "report/history/result.h"

/* `listing` has the runs, at least one, and is put in order. It must outlive `trend`. On failure too, release that. */
PK_MUST_USE bool pk_trend_build(struct pk_trend *trend, struct pk_listing *listing, struct pk_error *err);
void pk_trend_fini(struct pk_trend *trend);

#endif
