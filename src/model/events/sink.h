/* The inside of struct pk_events. Private to model/.
 *
 * Heap events take two passes, because an allocation's lifetime is not known until it is freed, nor where checkpoints
 * belong until the profile ends. The first (blocks.c) follows the live blocks and spools one word for each event,
 * which a free patches with the lifetime. The second (heap_writer.c) turns the words into chunks and measures. */
#ifndef PK_MODEL_EVENTS_SINK_H
#define PK_MODEL_EVENTS_SINK_H

#include "base/containers/map.h"
#include "base/io/spool.h"
#include "model/events/events.h"
#include "model/events/levels.h"
#include "model/events/segment.h"

/* A spooled word is a segment's code, with a lifetime and a shape in place of the cell. A pk_charge follows it if it
 * has PK_OWN_CHARGE. */
enum { PK_LIFETIME_SHIFT = PK_CELL_SHIFT, PK_LIFETIME_MASK = 15, PK_SHAPE_SHIFT = 8, PK_MAX_SHAPES = 1 << 24 };

/* Lifetime N, from 1 to PK_LIFETIME_LONGEST, is at least 10^(N + 2) ns. */
enum {
    PK_LIFETIME_LONGEST = 12,
    PK_LIFETIME_UNRESOLVED, /* shorter than a tick of a coarse clock */
    PK_LIFETIME_NEVER,
    PK_WORD_IS_TIME, /* the shape is a step in time; if that is 0, the int64_t time follows */
};

/* Blocks that differ in nothing but time. */
struct pk_shape {
    pk_stack_id stack;
    pk_labels_id labels;
    uint64_t size;
    struct pk_estimate estimate;
    uint32_t is_growth;
    uint32_t has_own_charges; /* its size is rounded, or it is a snapshot's */
};

struct pk_charge pk_shape_charge(const struct pk_shape *shape);

/* A live block, or what was added to one, or its promotion: each has a word that waits for its lifetime. */
struct pk_piece {
    uint64_t position; /* of that word */
    int64_t born;
    uint32_t word;
    uint32_t next; /* of the same block, or of the same bin, or unused */
};

/* The first piece of a block that has an id is on its process's list. */
struct pk_membership {
    uint64_t id;
    uint32_t list, previous, next;
    bool promoted;
};

/* In all of these vectors, item 0 is unused. */
struct pk_blocks {
    struct pk_spool spool;
    int64_t now;
    PK_VEC(struct pk_shape) shapes;
    struct pk_index shape_index;
    struct pk_map sizes_by_site;
    bool rounded_sizes;
    PK_VEC(struct pk_piece) pieces;
    PK_VEC(struct pk_membership) memberships; /* by piece; may be shorter */
    PK_VEC(struct pk_charge) charges;         /* by piece, for those with PK_OWN_CHARGE; may be shorter */
    uint32_t unused_piece;
    struct pk_map pieces_by_id;
    uint64_t live_size;     /* see pk_events_live_size */
    PK_VEC(uint32_t) lists; /* the first piece of each */
    struct pk_map lists_by_process;
    PK_VEC(int64_t) held; /* by shape: its bytes in the last snapshot */
    bool has_snapshots;
};

struct pk_events {
    struct pk_run *run;
    struct pk_events_options options;
    struct pk_blocks blocks;
    struct pk_journal_writer ticks, readings, level_journal;
    PK_VEC(struct pk_level_cells) levels; /* by measure */
    int64_t level_time;
    uint64_t tick_measures;
    int64_t last_time;
    /* A counter's sum and each process's share of it, by name and by name and process. Map ids are one more. */
    PK_VEC(int64_t) counter_values;
    struct pk_map counter_sums, counter_shares;
};

PK_MUST_USE bool pk_blocks_init(struct pk_blocks *blocks, struct pk_error *err);
PK_MUST_USE bool pk_blocks_end_process(struct pk_events *events, int64_t time, uint32_t process, enum pk_heap_op op,
                                       struct pk_error *err);
/* Releases what only the first pass needs. */
void pk_blocks_forget_live(struct pk_blocks *blocks);
void pk_blocks_fini(struct pk_blocks *blocks);

/* Reads the levels back, so the clock must have been written. */
PK_MUST_USE bool pk_levels_finish(struct pk_events *events, struct pk_error *err);

/* The second pass. Sets `clock->peak_time`, and writes the clock. */
PK_MUST_USE bool pk_heap_write(struct pk_events *events, struct pk_clock *clock, struct pk_error *err);

/* A clock that resolves the shortest lifetime that is told apart counts as perfect. */
static inline int64_t pk_coarse_resolution(const struct pk_events *events) {
    return events->options.resolution_ns > 1000 ? events->options.resolution_ns : 0;
}

static inline int64_t pk_time_clamp(int64_t time) {
    return time < 0 ? 0 : time > PK_LATEST_TIME ? PK_LATEST_TIME : time;
}

#endif
