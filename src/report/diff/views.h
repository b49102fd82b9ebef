/* `tree`, `callers` and `list` against a base. Each row has the base's figures, and says whether its cumulative weight
 * changed beyond the noise. `pair` must outlive the results, which are released as those of one run are. */
#ifndef PK_REPORT_DIFF_VIEWS_H
#define PK_REPORT_DIFF_VIEWS_H

#include "report/diff/result.h"
#include "report/stacks/annotation.h"
#include "report/stacks/callers.h"
#include "report/stacks/outline.h"

/* Its marks include what `diff` flags. */
PK_MUST_USE bool pk_diff_outline(const struct pk_diff *diff, struct pk_outline_options options, struct pk_outline *out,
                                 struct pk_error *err);
PK_MUST_USE bool pk_diff_callers(const struct pk_diff_pair *pair, const char *function, uint64_t limit,
                                 struct pk_callers *out, struct pk_error *err);
/* The pair's lines must have been matched, as they are if its group is `line`. */
PK_MUST_USE bool pk_diff_annotation(const struct pk_diff_pair *pair, const char *function, struct pk_annotation *out,
                                    struct pk_error *err);

#endif
