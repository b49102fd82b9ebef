/* The RE of an option: a POSIX extended regular expression, or a name that was pasted as it is. */
#ifndef PK_REPORT_QUERY_PATTERN_H
#define PK_REPORT_QUERY_PATTERN_H

#include "report/query/query.h"

#include <regex.h>

struct pk_pattern {
    char *text;
    bool is_regex; /* otherwise only the text itself is looked for */
    regex_t regex, anchored;
    bool has_anchored;
};

/* Text that is a whole name in the run or the query's peer is taken as it is, and so is part of one that is no valid
 * expression. `option` is for the error. On failure too, release `out` with pk_pattern_fini. */
PK_MUST_USE bool pk_pattern_init(struct pk_pattern *out, const struct pk_run *run, const struct pk_query *query,
                                 const char *option, struct pk_text text, struct pk_error *err);
void pk_pattern_fini(struct pk_pattern *pattern);
PK_MUST_USE bool pk_pattern_match(const struct pk_pattern *pattern, const char *name, bool *matches,
                                  struct pk_error *err);

/* Sets `frames[id]` for each frame whose function matches any of `count` patterns. */
PK_MUST_USE bool pk_pattern_mark_frames(const struct pk_run *run, const struct pk_query *query, const char *option,
                                        const char *const *patterns, size_t count, bool *frames, struct pk_error *err);

#endif
