/* Whose code a frame is. Profiles do not say, so it is judged from where its file and its module lie, and its name. */
#ifndef PK_RENDER_DRAW_ORIGIN_H
#define PK_RENDER_DRAW_ORIGIN_H

#include "report/query/group.h"

enum pk_origin {
    PK_ORIGIN_NONE, /* no code: a thread, "[unknown]" */
    PK_ORIGIN_PROGRAM,
    PK_ORIGIN_LIBRARY, /* standard or not */
    PK_ORIGIN_RUNTIME, /* libc, the loader, an interpreter, a collector */
    PK_ORIGIN_KERNEL,
    PK_ORIGINS,
};

/* For a legend. */
const char *pk_origin_name(enum pk_origin origin);

/* Each text may be empty. */
enum pk_origin pk_origin_judge(const char *function, const char *file, const char *module);
/* Of the function, line, file or module that a frame is in. `frame` may be NULL. */
enum pk_origin pk_origin_of(const struct pk_run *run, const struct pk_frame *frame, enum pk_frame_group group);

#endif
