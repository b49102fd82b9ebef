/* Reads one profile's heap events. A position is a number of events from the start. Whole segments are answered from
 * their checkpoints, so only those that a range cuts are replayed. Not thread-safe. */
#ifndef PK_MODEL_EVENTS_HEAP_H
#define PK_MODEL_EVENTS_HEAP_H

#include "model/events/segment.h"

struct pk_cell {
    pk_stack_id stack;
    pk_labels_id labels;
    uint32_t unit; /* an index of `units`: the charge of one block */
};

struct pk_segment_entry {
    uint64_t start, count;               /* positions */
    struct pk_swing swing;               /* of all bytes; `rise_end` counts from the segment's start */
    const struct pk_chunk *events;       /* its times are those of the first and the last event */
    const struct pk_chunk *live, *flows; /* NULL in a short segment */
};

/* What PK_CHUNK_HEAP_INDEX holds. Cell 0 is that of events that have none. */
struct pk_heap_index {
    PK_VEC(struct pk_charge) units;
    PK_VEC(struct pk_cell) cells;
    PK_VEC(struct pk_segment_entry) segments;
    PK_VEC(pk_weight) bytes; /* by cell: its unit's, at hand for replays */
};

void pk_heap_index_write(const struct pk_heap_index *index, struct pk_out *out);
void pk_heap_index_fini(struct pk_heap_index *index);

struct pk_heap {
    const struct pk_run *run;
    struct pk_heap_index index;
    uint64_t end; /* the position after the last event */
    struct pk_segment segment;
    const struct pk_segment_entry *loaded; /* which one that is */
    struct pk_codec codec;
    /* The checkpoint read last, since its two halves are often asked for one after the other. */
    struct pk_codec live_codec;
    const struct pk_chunk *live_chunk;
    struct pk_cursor live_content;
};

/* The profile must have a heap, and the run must get no more chunks while this is open. On failure too, release `out`
 * with pk_heap_close. */
PK_MUST_USE bool pk_heap_open(const struct pk_run *run, uint32_t profile, struct pk_heap *out, struct pk_error *err);
void pk_heap_close(struct pk_heap *heap);

/* The position of the first event that is not before `time`. */
PK_MUST_USE bool pk_heap_find(struct pk_heap *heap, int64_t time, uint64_t *position, struct pk_error *err);
/* Adds the events between two positions to `tally`, which is sized here. */
PK_MUST_USE bool pk_heap_sum(struct pk_heap *heap, enum pk_flow flow, uint64_t from, uint64_t to,
                             struct pk_tally *tally, struct pk_error *err);
/* `level` is NULL for all bytes; any other needs a replay. The result's `rise_end` is a position. */
PK_MUST_USE bool pk_heap_swing(struct pk_heap *heap, const struct pk_level *level, uint64_t from, uint64_t to,
                               struct pk_swing *out, struct pk_error *err);
/* Makes `heap->segment` that of the entry. */
PK_MUST_USE bool pk_heap_load(struct pk_heap *heap, const struct pk_segment_entry *entry, struct pk_error *err);

/* All that a tally has for one cell. */
static inline struct pk_charge pk_heap_charge(const struct pk_heap *heap, const struct pk_tally *tally, uint32_t cell) {
    struct pk_charge sum = cell < tally->charges.count ? tally->charges.items[cell] : (struct pk_charge){0};
    pk_charge_add(&sum, &heap->index.units.items[heap->index.cells.items[cell].unit], tally->counts.items[cell]);
    return sum;
}

/* How one of the heap's measures comes from its events. */
struct pk_heap_measure {
    const char *name;
    enum pk_flow flow;
    bool objects;
};

/* One of bytes, allocs, live, live-objects, peak, temporary and promoted; otherwise NULL. */
const struct pk_heap_measure *pk_heap_measure_named(const char *name);

#endif
