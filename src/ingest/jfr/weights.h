/* What the events of a Java Flight Recorder file weigh. That depends on their writer, its settings, and which other
 * events a chunk has. */
#ifndef PK_INGEST_JFR_WEIGHTS_H
#define PK_INGEST_JFR_WEIGHTS_H

#include "ingest/jfr/pools.h"
#include "model/events/events.h"

enum { PK_JFR_MEASURES = 9 };

/* Set the first two fields, and zero the rest. */
struct pk_jfr_scale {
    struct pk_run *run;
    struct pk_events *events;

    /* Of the current chunk. Set directly. */
    struct pk_jfr_pools *pools;
    uint64_t start_ticks;
    double start_ns, tick_ns; /* the start counts from that of the file */
    bool has[PK_JFR_KINDS];

    /* async-profiler gives its settings in the first chunk only. */
    enum { PK_JFR_ON_OTHER, PK_JFR_ON_CPU, PK_JFR_ON_WALL } engine;
    bool has_wall;
    uint64_t interval_ns, wall_ns;

    uint32_t measures[PK_JFR_MEASURES]; /* each is one more than its index in the run */
    struct pk_map labels;
    pk_string_id threshold;
    bool has_both_families;
    uint64_t stacks, truncated, lost_bytes, lost_samples;
};

/* Takes an event without a stack. A chunk's come before its others. */
PK_MUST_USE bool pk_jfr_learn(struct pk_jfr_scale *scale, enum pk_jfr_kind kind, const struct pk_jfr_record *event,
                              struct pk_error *err);
PK_MUST_USE bool pk_jfr_weigh(struct pk_jfr_scale *scale, const struct pk_jfr_type *type,
                              const struct pk_jfr_record *event, struct pk_error *err);
/* Adds the notes, and picks the default measure. */
PK_MUST_USE bool pk_jfr_finish(struct pk_jfr_scale *scale, struct pk_error *err);

#endif
