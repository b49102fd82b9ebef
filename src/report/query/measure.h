/* The measures that a run can answer, and the one that a query means. */
#ifndef PK_REPORT_QUERY_MEASURE_H
#define PK_REPORT_QUERY_MEASURE_H

#include "report/query/query.h"

/* The measures that the run can answer, stored or derived, then NULL. */
const char *pk_run_offered_measure(const struct pk_run *run, size_t index);
bool pk_run_offers(const struct pk_run *run, const char *measure);
const char *pk_run_default_measure(const struct pk_run *run);

/* The measure that `query->by` means for this run: its default if `by` is NULL or names a group. */
const char *pk_query_measure(const struct pk_run *run, const struct pk_query *query);
/* The group that the query asks for, by `group` or by `by`; NULL if it asks for none. */
const char *pk_query_group(const struct pk_run *run, const struct pk_query *query);

/* Finds the stored measure that `*name` is, or is derived from, and makes `*name` last as long as the run. A measure
 * that the run lacks is an error that lists those it has, and says how to record it. */
PK_MUST_USE bool pk_measure_find_stored(const struct pk_run *run, const char **name, uint32_t *stored,
                                        struct pk_error *err);
/* How many of the profiles that have a stored measure ended in this way. */
size_t pk_measure_endings(const struct pk_run *run, uint32_t stored, enum pk_ending ending);

#endif
