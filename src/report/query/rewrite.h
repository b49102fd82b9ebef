/* The transforms that change a frame's names: --rename, --trim-path and --collapse=templates. */
#ifndef PK_REPORT_QUERY_REWRITE_H
#define PK_REPORT_QUERY_REWRITE_H

#include "report/query/query.h"

/* Fills `frames`, for the first `count` of the run's, with the frame that each becomes, which the run gains. */
PK_MUST_USE bool pk_rewrite_frames(struct pk_run *run, const struct pk_query *query, bool templates, size_t count,
                                   pk_frame_id *frames, struct pk_error *err);

#endif
