/* Whose code a frame is: the user's own, or that of a runtime, a standard library or an installed package. */
#ifndef PK_REPORT_QUERY_PROVENANCE_H
#define PK_REPORT_QUERY_PROVENANCE_H

#include "model/run.h"

/* By its kind, its module's and its file's place, and its name. What none of them gives away counts as the user's. */
bool pk_frame_is_library(const struct pk_run *run, const struct pk_frame *frame);
bool pk_frame_is_rust_library(const struct pk_run *run, const struct pk_frame *frame);
/* Of the part that allocates only on its caller's behalf: core, alloc and the collections. */
bool pk_frame_is_rust_container(const struct pk_run *run, const struct pk_frame *frame);

enum pk_likelihood { PK_NOT, PK_PERHAPS, PK_SURELY };
enum pk_likelihood pk_file_is_cxx_library(struct pk_text file);

#endif
