/* The "callFrame" object, which V8's CPU and heap profiles share. */
#ifndef PK_INGEST_V8_FRAME_H
#define PK_INGEST_V8_FRAME_H

#include "base/containers/map.h"
#include "ingest/kit/json_walk.h"
#include "model/run.h"

/* The first places of these formats. */
enum {
    PK_V8_DOCUMENT,
    PK_V8_NODE,
    PK_V8_CALL_FRAME,
    PK_V8_FUNCTION,
    PK_V8_URL,
    PK_V8_LINE,
    PK_V8_COLUMN,
    PK_V8_PLACES
};

#define PK_V8_FRAME_PLACES                                                                                             \
    [PK_V8_CALL_FRAME] = {PK_V8_NODE, PK_JSON_OBJECT, .key = "callFrame", .telltale = true},                           \
    [PK_V8_FUNCTION] = {PK_V8_CALL_FRAME, PK_JSON_STRING, .key = "functionName"},                                      \
    [PK_V8_URL] = {PK_V8_CALL_FRAME, PK_JSON_STRING, .key = "url"},                                                    \
    [PK_V8_LINE] = {PK_V8_CALL_FRAME, PK_JSON_INTEGER, .key = "lineNumber"},                                           \
    [PK_V8_COLUMN] = {PK_V8_CALL_FRAME, PK_JSON_INTEGER, .key = "columnNumber"}

/* Hashed as bytes. Lines and columns count from 1, and are 0 if unknown. */
struct pk_v8_function {
    pk_string_id name, file;
    uint32_t line, column;
};

/* A file's functions. One without a name can only be named when all are known. Set `run` and zero the rest. */
struct pk_v8_functions {
    struct pk_run *run;
    PK_VEC(struct pk_v8_function) list; /* from 1 */
    struct pk_map ids;
    pk_frame_id *frames; /* by function, after pk_v8_functions_finish; 0 for "(root)" */
};

/* Takes the values at the places above, and ignores others. They collect in `draft`, which starts zeroed. When the
 * object is complete this sets `*id` and zeroes `draft` again. */
PK_MUST_USE bool pk_v8_function_take(struct pk_v8_functions *functions, unsigned place,
                                     const struct pk_json_value *value, struct pk_v8_function *draft, uint32_t *id,
                                     struct pk_error *err);
PK_MUST_USE bool pk_v8_functions_finish(struct pk_v8_functions *functions, struct pk_error *err);
void pk_v8_functions_fini(struct pk_v8_functions *functions);

#endif
