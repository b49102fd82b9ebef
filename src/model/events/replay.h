/* Walks through every event of a run, one at a time. Within a profile, heap events come first, then ticks, then
 * counters and marks. */
#ifndef PK_MODEL_EVENTS_REPLAY_H
#define PK_MODEL_EVENTS_REPLAY_H

#include "model/events/heap.h"
#include "model/events/journal.h"

enum pk_stream { PK_STREAM_HEAP, PK_STREAM_TICKS, PK_STREAM_READINGS, PK_STREAM_COUNT };

struct pk_event {
    uint32_t profile;
    int64_t time;
    const char *kind;
    const char *name; /* a tick's measure, a counter's or a mark's name; otherwise NULL */
    const char *unit; /* of `weight`; NULL if it has none */
    pk_weight weight, objects;
    bool has_stack, has_objects, is_temporary;
    pk_stack_id stack;
    pk_labels_id labels;
};

/* Set the fields up to `streams` and zero the rest. */
struct pk_replay {
    const struct pk_run *run;
    int64_t from, to; /* includes `from` and not `to` */
    unsigned streams; /* a bit for each that is wanted */
    struct pk_event event;
    bool at_end;
    enum pk_stream stream;
    bool is_open;
    struct pk_heap heap;
    size_t segment, next, moment, charge; /* where it is in the heap's events */
    struct pk_journal_reader journal;
};

/* The stream that has events of this kind. */
enum pk_stream pk_stream_of(const char *kind);
/* Sets `event` to the next in the window, or else `at_end`. */
PK_MUST_USE bool pk_replay_next(struct pk_replay *replay, struct pk_error *err);
void pk_replay_fini(struct pk_replay *replay);

#endif
