/* The "callFrame" object, which V8's CPU and heap profiles share. */
#ifndef PK_INGEST_V8_FRAME_H
#define PK_INGEST_V8_FRAME_H

#include "ingest/kit/json_walk.h"
#include "model/run.h"

/* The first places of both formats. */
enum { PK_V8_DOCUMENT, PK_V8_NODE, PK_V8_CALL_FRAME, PK_V8_FUNCTION, PK_V8_URL, PK_V8_LINE, PK_V8_PLACES };

#define PK_V8_FRAME_PLACES                                                                                             \
    [PK_V8_CALL_FRAME] = {PK_V8_NODE, PK_JSON_OBJECT, .key = "callFrame", .telltale = true},                           \
    [PK_V8_FUNCTION] = {PK_V8_CALL_FRAME, PK_JSON_STRING, .key = "functionName"},                                      \
    [PK_V8_URL] = {PK_V8_CALL_FRAME, PK_JSON_STRING, .key = "url"},                                                    \
    [PK_V8_LINE] = {PK_V8_CALL_FRAME, PK_JSON_INTEGER, .key = "lineNumber"}

/* Takes the values at those places. They collect in `frame`, which starts zeroed. When the object is complete this
 * sets `*id`, to 0 for "(root)", and zeroes `frame` again. */
PK_MUST_USE bool pk_v8_frame_take(struct pk_run *run, unsigned place, const struct pk_json_value *value,
                                  struct pk_frame *frame, pk_frame_id *id, struct pk_error *err);

#endif
