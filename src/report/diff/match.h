/* Gives the base's frames the files and lines that the same code has in the new run. No source is read. */
#ifndef PK_REPORT_DIFF_MATCH_H
#define PK_REPORT_DIFF_MATCH_H

#include "report/diff/sides.h"

/* Before the sides are selected: a file that only lies in another folder, as v1/app.py and v2/app.py do. */
PK_MUST_USE bool pk_diff_match_files(struct pk_diff_pair *pair, struct pk_run *base, const struct pk_run *new,
                                     struct pk_error *err);
/* After that: lines that were shifted by edits above them. */
PK_MUST_USE bool pk_diff_match_lines(struct pk_diff_pair *pair, struct pk_run *base, struct pk_error *err);

#endif
