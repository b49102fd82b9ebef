/* A chunk's constant pools, which turn the keys in its events into stacks and labels. An entry is decoded when it is
 * first asked for, since it may refer to later ones. A key that is missing stands for null. */
#ifndef PK_INGEST_JFR_POOLS_H
#define PK_INGEST_JFR_POOLS_H

#include "ingest/jfr/types.h"
#include "model/run.h"

struct pk_jfr_entry {
    uint32_t place;
    bool is_decoded;
    bool is_truncated; /* a stack */
    uint32_t id;       /* a stack, or a name */
};

/* Set the first three fields, and zero the rest. */
struct pk_jfr_pools {
    struct pk_run *run;
    const struct pk_jfr_types *types;
    struct pk_cursor chunk; /* over all of it */
    struct pk_map keys[PK_JFR_FRAME];
    PK_VEC(struct pk_jfr_entry) entries; /* from 1; entry 0 is null */
    PK_VEC(pk_frame_id) frames;
    struct pk_map known_frames;
    struct pk_out text, name;
};

/* Reads a checkpoint event from after its size and type. */
PK_MUST_USE bool pk_jfr_pools_add(struct pk_jfr_pools *pools, struct pk_cursor *cur, struct pk_error *err);
void pk_jfr_pools_fini(struct pk_jfr_pools *pools);

/* The string at a place that a record gave. It is valid until the next call. */
struct pk_text pk_jfr_text(struct pk_jfr_pools *pools, uint64_t place);
/* These are for after the last checkpoint. */
PK_MUST_USE bool pk_jfr_stack(struct pk_jfr_pools *pools, uint64_t key, const struct pk_jfr_entry **stack,
                              struct pk_error *err);
/* The name of a class, a thread or a thread's state, or 0. */
PK_MUST_USE bool pk_jfr_name(struct pk_jfr_pools *pools, enum pk_jfr_kind kind, uint64_t key, pk_string_id *name,
                             struct pk_error *err);

#endif
