/* Whose code a frame is: the user's own, or that of a runtime, a standard library or an installed package. */
#ifndef PK_REPORT_QUERY_PROVENANCE_H
#define PK_REPORT_QUERY_PROVENANCE_H

#include "model/run.h"

/* By its kind, its module's and its file's place, and its name. What none of them gives away counts as the user's. */
bool pk_frame_is_library(const struct pk_run *run, const struct pk_frame *frame);
bool pk_frame_is_rust_library(const struct pk_run *run, const struct pk_frame *frame);

#endif
