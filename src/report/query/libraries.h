/* --collapse=module:NAME and --collapse=package:NAME: the libraries whose inner calls are of no interest. */
#ifndef PK_REPORT_QUERY_LIBRARIES_H
#define PK_REPORT_QUERY_LIBRARIES_H

#include "report/query/query.h"

/* Whether one value of --collapse names a library. */
bool pk_library_is_named(const char *value);

/* Gives, by frame, a bit for each of the query's libraries that it is in. Leaves `*out` NULL if there are none. */
PK_MUST_USE bool pk_libraries_mark(const struct pk_run *run, const struct pk_query *query, uint64_t **out,
                                   struct pk_error *err);

#endif
