/* A stretch of consecutive heap events in memory, and what can be computed from any part of it. */
#ifndef PK_MODEL_EVENTS_SEGMENT_H
#define PK_MODEL_EVENTS_SEGMENT_H

#include "model/events/tally.h"

/* These values are stored. */
enum pk_heap_op {
    PK_OP_ALLOC, /* or growth, if it brings no object */
    PK_OP_FREE,
    PK_OP_FREE_TEMPORARY,
    PK_OP_PROMOTE,
    PK_OP_EXIT,    /* the block's process ended */
    PK_OP_DISCARD, /* by exec */
    PK_OP_ADJUST,  /* a signed difference from one snapshot to the next */
    PK_OP_SNAPSHOT /* the differences are complete; it has no cell */
};

/* An event's code is its op, whether it has a charge of its own, and its cell. */
enum { PK_OP_MASK = 7, PK_OWN_CHARGE = 8, PK_CELL_SHIFT = 4 };

/* What is summed. All but the first are stored in this order. */
enum pk_flow { PK_FLOW_LIVE, PK_FLOW_ALLOCATED, PK_FLOW_TEMPORARY, PK_FLOW_PROMOTED, PK_FLOW_EXITED, PK_FLOW_COUNT };

/* The events from `first` on happened at `time`. */
struct pk_moment {
    int64_t time;
    uint32_t first;
};

struct pk_own_charge {
    struct pk_charge charge;
    uint32_t event;
};

struct pk_segment {
    PK_VEC(uint32_t) codes;
    PK_VEC(struct pk_moment) moments;
    PK_VEC(struct pk_own_charge) charges;
};

/* How the live total moved over some events, from 0 before them. */
struct pk_swing {
    pk_weight change, highest, lowest;
    uint64_t rise_end;    /* the events before this one lead to `highest`, the first time that it is reached */
    int64_t highest_time; /* if it is above 0 */
};

/* What the live total is a total of. */
struct pk_level {
    const pk_weight *weights; /* by cell: of one block */
    const bool *counted;      /* by cell, for events with their own charge; NULL counts all */
    bool objects;
};

/* Ranges include `from` and not `to`. */
struct pk_swing pk_segment_swing(const struct pk_segment *segment, struct pk_level level, size_t from, size_t to);
PK_MUST_USE bool pk_segment_sum(const struct pk_segment *segment, enum pk_flow flow, size_t from, size_t to,
                                struct pk_tally *tally, struct pk_error *err);
/* A bit for each flow that any event counts in. */
uint32_t pk_segment_flows(const struct pk_segment *segment);
/* The number of events before `time`. */
size_t pk_segment_find(const struct pk_segment *segment, int64_t time);

void pk_segment_write(const struct pk_segment *segment, struct pk_out *out);
/* Replaces the content. Every cell is checked to be below `cells`. */
PK_MUST_USE bool pk_segment_read(struct pk_segment *segment, struct pk_cursor *cur, size_t cells, struct pk_error *err);
void pk_segment_clear(struct pk_segment *segment);
void pk_segment_fini(struct pk_segment *segment);

#endif
