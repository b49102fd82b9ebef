/* A pprof file as it is written, before its references are resolved. Fields come in any order and the strings often
 * last, so samples are gathered in a tree of location ids while the file streams past. */
#ifndef PK_INGEST_PPROF_WIRE_H
#define PK_INGEST_PPROF_WIRE_H

#include "base/containers/map.h"
#include "base/io/input.h"
#include "model/run.h"

/* Here every uint64_t that names text is an unchecked index of `strings`. */
struct pk_pprof_type {
    uint64_t type, unit;
};

struct pk_pprof_label {
    uint64_t key, text, number, unit;
};

struct pk_pprof_sample {
    uint32_t node;     /* of `stacks` */
    uint32_t labels;   /* an id in `label_sets` */
    uint32_t position; /* in the file */
};

struct pk_pprof_mapping {
    uint64_t id, start, limit, offset, file, build_id;
};

struct pk_pprof_line {
    uint64_t function, line;
};

struct pk_pprof_location {
    uint64_t id, mapping, address;
    size_t first_line, line_count; /* of `lines`, innermost first */
};

struct pk_pprof_function {
    uint64_t id, name, system_name, file;
};

struct pk_pprof {
    PK_VEC(struct pk_pprof_type) types;
    PK_VEC(struct pk_pprof_sample) samples; /* in the order of their nodes */
    PK_VEC(int64_t) values;                 /* `value_count` for each position */
    size_t value_count;
    struct pk_tree stacks;       /* keys are from pk_pprof_location_key */
    struct pk_strtab label_sets; /* the bytes of arrays of pk_pprof_label */
    PK_VEC(struct pk_pprof_mapping) mappings;
    PK_VEC(struct pk_pprof_location) locations;
    PK_VEC(struct pk_pprof_line) lines;
    PK_VEC(struct pk_pprof_function) functions;
    struct pk_strtab strings; /* index N has id N + 1 */
    PK_VEC(uint64_t) comments;
    struct pk_pprof_type period_type;
    uint64_t drop_frames, keep_frames, default_type, time_ns, duration_ns, period;

    struct pk_map large_ids;
    PK_VEC(pk_string_id) interned; /* by index */
};

bool pk_pprof_sniff(struct pk_text head);
/* `out` starts zeroed. On failure too, release it. */
PK_MUST_USE bool pk_pprof_read(struct pk_input *input, struct pk_pprof *out, struct pk_error *err);
void pk_pprof_fini(struct pk_pprof *file);

/* The 32-bit key that stands for a location's 64-bit id. */
PK_MUST_USE bool pk_pprof_location_key(struct pk_pprof *file, uint64_t id, uint32_t *key, struct pk_error *err);
/* The string with this index, which has a NUL after it; and its id in `run`, which must always be the same run. */
PK_MUST_USE bool pk_pprof_text(const struct pk_pprof *file, uint64_t index, struct pk_text *text, struct pk_error *err);
PK_MUST_USE bool pk_pprof_string(struct pk_pprof *file, uint64_t index, struct pk_run *run, pk_string_id *id,
                                 struct pk_error *err);

#endif
