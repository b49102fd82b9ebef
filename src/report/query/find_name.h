/* Finds the FUNCTION of a command line. */
#ifndef PK_REPORT_QUERY_FIND_NAME_H
#define PK_REPORT_QUERY_FIND_NAME_H

#include "base/containers/strtab.h"

/* `typed` is a whole name, or a part that only one name has, among those that are `eligible`, by id. The error lists
 * the candidates. */
PK_MUST_USE bool pk_find_name(const struct pk_strtab *names, const bool *eligible, const char *typed, uint32_t *id,
                              struct pk_error *err);

#endif
