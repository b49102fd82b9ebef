/* The functions that only pass an allocation on, so that their callers are the ones to blame. */
#ifndef PK_REPORT_QUERY_WRAPPERS_H
#define PK_REPORT_QUERY_WRAPPERS_H

#include <stdbool.h>

bool pk_is_allocation_wrapper(const char *function);

#endif
