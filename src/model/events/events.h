/* What an importer with time information feeds. From the events, the sink derives the newest profile's summed measures
 * (bytes, allocs, live, live-objects, peak, temporary, promoted, with size and lifetime labels) and its chunks, so the
 * importer adds none of these itself. Memory follows live blocks and distinct stacks, not events.
 *
 * Times are nanoseconds since the profile's start. Heap events come in the order in which they happened; one dated
 * before its predecessor gets the predecessor's time. Ticks, counters and marks need only be roughly in order.
 * After a failure the sink is only good for pk_events_close. Not thread-safe. docs/events.md has the stored format,
 * and defines the words of this folder: shape, piece, cell, charge, tally, swing and segment. */
#ifndef PK_MODEL_EVENTS_EVENTS_H
#define PK_MODEL_EVENTS_EVENTS_H

#include "model/run.h"

struct pk_events;

/* What the file can tell. A measure that is declared here exists even if no event feeds it. Zero suits ticks alone. */
struct pk_events_options {
    bool heap;                 /* it has allocations and frees; implied by the first of them */
    enum pk_accuracy accuracy; /* of the heap's measures; PK_EXACT turns PK_SAMPLED with the first sampled block */
    bool temporaries;          /* the `temporary` of pk_events_free means something */
    bool promotions;           /* it has generations; implied by the first promotion */
    int64_t resolution_ns;     /* of a coarse clock: shorter lifetimes are not told apart */
    const char *time_unit;     /* NULL for ns; PK_UNIT_BYTES or PK_TIME_INSTRUCTIONS for a clock that counts those */
};

#define PK_TIME_INSTRUCTIONS "instructions"
#define PK_NEVER_FREED "never freed" /* the lifetime label of such blocks */

PK_MUST_USE bool pk_events_open(struct pk_run *run, struct pk_events_options options, struct pk_events **out,
                                struct pk_error *err);
/* The options, for an importer that learns them on the way. They may change until pk_events_finish. */
struct pk_events_options *pk_events_options(struct pk_events *events);
/* Derives the measures and writes the last chunks. Set the profile's `duration_ns` first, if it is known: it is raised
 * to the last event's time. Setting its `ending` is the importer's job; reports add the note about an unclean one. */
PK_MUST_USE bool pk_events_finish(struct pk_events *events, struct pk_error *err);
void pk_events_close(struct pk_events *events);

/* Ticks: anything that adds up over time, such as cpu, wall, samples or a perf event. */

struct pk_tick {
    uint32_t measure; /* from pk_run_measure */
    pk_weight weight;
    struct pk_noise noise; /* pk_noise_of_ticks(1, weight) for one sample; PK_NO_NOISE for an exact weight */
};

/* One moment of one stack, with a weight in each of `count` measures. Replaces pk_run_sample and pk_run_add. */
PK_MUST_USE bool pk_events_tick(struct pk_events *events, int64_t time_ns, pk_stack_id stack, pk_labels_id labels,
                                const struct pk_tick *ticks, size_t count, struct pk_error *err);

/* Blocks that have ids: any 64-bit numbers that differ among the live blocks of the whole profile. */

/* What a sampled block stands for. All zero means that it is exact and stands for itself. */
struct pk_estimate {
    double bytes, objects;
    double probability; /* with which each of its observations was made */
    uint64_t observations;
};

/* For a block caught by sampling every `interval` bytes on average. An interval of 1 or less is exact. */
struct pk_estimate pk_estimate_of(uint64_t size, double interval);

struct pk_block {
    pk_stack_id stack;
    pk_labels_id labels; /* thread, process, source, pool and so on; the sink adds size and lifetime */
    uint64_t size;
    struct pk_estimate estimate;
    uint32_t process; /* any number, for pk_events_end_process */
};

/* If `id` is live already, that block is freed first. */
PK_MUST_USE bool pk_events_alloc(struct pk_events *events, int64_t time_ns, uint64_t id, const struct pk_block *block,
                                 struct pk_error *err);
/* Adds `added->size` bytes, and no object, to a block. They are charged to `added->stack` and freed with the block.
 * An id that is not live becomes so: the growth was sampled and the allocation was not. */
PK_MUST_USE bool pk_events_grow(struct pk_events *events, int64_t time_ns, uint64_t id, const struct pk_block *added,
                                struct pk_error *err);
/* These ignore an id that is not live. A block is promoted once. `temporary`: this is the very next heap call of the
 * thread that allocated it. */
PK_MUST_USE bool pk_events_promote(struct pk_events *events, int64_t time_ns, uint64_t id, struct pk_error *err);
PK_MUST_USE bool pk_events_free(struct pk_events *events, int64_t time_ns, uint64_t id, bool temporary,
                                struct pk_error *err);

/* Roughly, the sizes of the live blocks that have an id, without what sampled ones stand for. */
uint64_t pk_events_live_size(const struct pk_events *events);

/* A live block as it was allocated, without its `process`. The second goes through those of one process: start `*at` at
 * 0. Both are false if there is none. */
bool pk_events_find_block(const struct pk_events *events, uint64_t id, struct pk_block *block);
bool pk_events_next_block(const struct pk_events *events, uint32_t process, uint32_t *at, uint64_t *id,
                          struct pk_block *block);

enum pk_process_end {
    PK_END_EXIT, /* or death: its blocks leave the timeline, and count in the final `live` */
    PK_END_EXEC, /* its blocks are thrown away, which is no leak */
};

/* Ends a process image, and its share of PK_COUNTER_RSS. Blocks of one that is never ended stay live. */
PK_MUST_USE bool pk_events_end_process(struct pk_events *events, int64_t time_ns, uint32_t process,
                                       enum pk_process_end how, struct pk_error *err);

/* Blocks without ids, for a file that only says "one more of this kind" and "one less". */

/* Exact blocks of one size, stack and set of labels. The caller keeps it and leaves its fields alone. */
struct pk_bin {
    uint32_t shape, newest;
    uint64_t size;
};

PK_MUST_USE bool pk_events_bin(struct pk_events *events, const struct pk_block *block, struct pk_bin *out,
                               struct pk_error *err);
PK_MUST_USE bool pk_events_bin_alloc(struct pk_events *events, int64_t time_ns, struct pk_bin *bin,
                                     struct pk_error *err);
/* Frees the bin's newest block, if it has any. */
PK_MUST_USE bool pk_events_bin_free(struct pk_events *events, int64_t time_ns, struct pk_bin *bin, bool temporary,
                                    struct pk_error *err);

/* Snapshots: the live bytes at a moment. They feed `live` and `peak` only, and do not mix with blocks. */

struct pk_holding {
    pk_stack_id stack;
    pk_labels_id labels;
    int64_t bytes;
};

PK_MUST_USE bool pk_events_snapshot(struct pk_events *events, int64_t time_ns, const struct pk_holding *holdings,
                                    size_t count, struct pk_error *err);

/* Levels: the bytes of a measure whose row has a `moment`. The sink sums up the state at that moment. */

struct pk_level_step {
    pk_stack_id stack;
    pk_labels_id labels;
    int64_t bytes, observations; /* these and the next are changes */
    double variance;
};

PK_MUST_USE bool pk_events_level(struct pk_events *events, int64_t time_ns, uint32_t measure,
                                 const struct pk_level_step *step, struct pk_error *err);

/* The label of a lost block: whether it heads a structure, or only lost blocks point to it. */
#define PK_LABEL_LEAK "leak"
#define PK_LEAK_DIRECT "direct"
#define PK_LEAK_INDIRECT "indirect"

/* Counters and marks. */

#define PK_COUNTER_RSS "rss" /* in bytes */

/* Sets one process's value of a counter. Reports show the sum over the processes. */
PK_MUST_USE bool pk_events_counter(struct pk_events *events, int64_t time_ns, uint32_t process, struct pk_text name,
                                   const char *unit, int64_t value, struct pk_error *err);
PK_MUST_USE bool pk_events_mark(struct pk_events *events, int64_t time_ns, struct pk_text name, struct pk_error *err);

#endif
