/* V8's CPU profile: a call tree, and the node that was running at each tick. A .cpuprofile is one, and a trace has any
 * number, in pieces. Its parts may come in any order, so they are kept as the file has them until all are there. */
#ifndef PK_INGEST_V8_PROFILE_H
#define PK_INGEST_V8_PROFILE_H

#include "ingest/v8/frame.h"
#include "model/events/events.h"

/* clang-format off */
enum {
    PK_V8_NODES = PK_V8_PLACES, PK_V8_ID, PK_V8_PARENT, PK_V8_HITS, PK_V8_CHILDREN, PK_V8_CHILD,
    PK_V8_POSITIONS, PK_V8_POSITION, PK_V8_POSITION_LINE, PK_V8_POSITION_TICKS,
    PK_V8_START, PK_V8_END, PK_V8_SAMPLES, PK_V8_SAMPLE, PK_V8_DELTAS, PK_V8_DELTA, PK_V8_LINES, PK_V8_SAMPLE_LINE,
    PK_V8_PROFILE_PLACES
};

/* The members of the object at the place `profile`. */
#define PK_V8_PROFILE_MEMBERS(profile) \
    [PK_V8_NODES] = {profile, PK_JSON_ARRAY, .key = "nodes"}, \
    [PK_V8_NODE] = {PK_V8_NODES, PK_JSON_OBJECT, .key = NULL}, \
    PK_V8_FRAME_PLACES, \
    [PK_V8_ID] = {PK_V8_NODE, PK_JSON_INTEGER, .key = "id"}, \
    [PK_V8_PARENT] = {PK_V8_NODE, PK_JSON_INTEGER, .key = "parent"}, \
    [PK_V8_HITS] = {PK_V8_NODE, PK_JSON_INTEGER, .key = "hitCount"}, \
    [PK_V8_CHILDREN] = {PK_V8_NODE, PK_JSON_ARRAY, .key = "children"}, \
    [PK_V8_CHILD] = {PK_V8_CHILDREN, PK_JSON_INTEGER, .key = NULL}, \
    [PK_V8_POSITIONS] = {PK_V8_NODE, PK_JSON_ARRAY, .key = "positionTicks"}, \
    [PK_V8_POSITION] = {PK_V8_POSITIONS, PK_JSON_OBJECT, .key = NULL}, \
    [PK_V8_POSITION_LINE] = {PK_V8_POSITION, PK_JSON_INTEGER, .key = "line"}, \
    [PK_V8_POSITION_TICKS] = {PK_V8_POSITION, PK_JSON_INTEGER, .key = "ticks"}, \
    [PK_V8_START] = {profile, PK_JSON_NUMBER, .key = "startTime"}, \
    [PK_V8_END] = {profile, PK_JSON_NUMBER, .key = "endTime"}, \
    [PK_V8_SAMPLES] = {profile, PK_JSON_ARRAY, .key = "samples"}, \
    [PK_V8_SAMPLE] = {PK_V8_SAMPLES, PK_JSON_INTEGER, .telltale = true}, \
    [PK_V8_DELTAS] = {profile, PK_JSON_ARRAY, .key = "timeDeltas", .telltale = true}, \
    [PK_V8_DELTA] = {PK_V8_DELTAS, PK_JSON_NUMBER, .key = NULL}, \
    [PK_V8_LINES] = {profile, PK_JSON_ARRAY, .key = "lines"}, \
    [PK_V8_SAMPLE_LINE] = {PK_V8_LINES, PK_JSON_INTEGER, .key = NULL}
/* clang-format on */

struct pk_v8_node {
    int64_t id, hits;
    uint32_t function;
    bool has_id;
};

/* From a node, by its index, to another by its id, or to a line by its number. */
struct pk_v8_link {
    int64_t to;
    uint32_t node;
    uint32_t ticks; /* on that line */
    enum { PK_V8_TO_PARENT, PK_V8_TO_CHILD, PK_V8_TO_LINE } kind;
};

/* A zeroed one is empty. */
struct pk_v8_profile {
    PK_VEC(struct pk_v8_node) nodes;
    PK_VEC(struct pk_v8_link) links;
    PK_VEC(int64_t) samples, deltas_ns, lines; /* a line is 0 if unknown, and so are those past the last */
    pk_weight start_us, end_us;
    struct pk_v8_function draft;
    pk_labels_id labels; /* set directly: those of every sample */
};

/* These take the places above, and ignore others. */
PK_MUST_USE bool pk_v8_profile_begin(struct pk_v8_profile *profile, unsigned place, struct pk_error *err);
PK_MUST_USE bool pk_v8_profile_take(struct pk_v8_profile *profile, struct pk_v8_functions *functions, unsigned place,
                                    const struct pk_json_value *value, struct pk_error *err);
PK_MUST_USE bool pk_v8_profile_link(struct pk_v8_profile *profile, struct pk_v8_link link, struct pk_error *err);
/* Adds a piece's nodes and samples, and its times if it has them. */
PK_MUST_USE bool pk_v8_profile_append(struct pk_v8_profile *profile, const struct pk_v8_profile *piece,
                                      struct pk_error *err);
/* Empties it, and keeps its memory. */
void pk_v8_profile_clear(struct pk_v8_profile *profile);
void pk_v8_profile_fini(struct pk_v8_profile *profile);

#endif
