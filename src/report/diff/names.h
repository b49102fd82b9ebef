/* The name under which a function is matched across builds. */
#ifndef PK_REPORT_DIFF_NAMES_H
#define PK_REPORT_DIFF_NAMES_H

#include "report/query/group.h"

/* A pk_rename_fn that removes what differs between builds: compiler suffixes, hashes, addresses, line numbers. */
void pk_diff_rename(enum pk_frame_group what, const char *name, struct pk_out *out);

#endif
