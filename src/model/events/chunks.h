/* What all the chunks of a profile's events share: their kinds, compression and number formats, and the profile's
 * clock. docs/events.md specifies the stored form. */
#ifndef PK_MODEL_EVENTS_CHUNKS_H
#define PK_MODEL_EVENTS_CHUNKS_H

#include "base/io/cursor.h"
#include "base/io/pack.h"
#include "model/run.h"

/* These values are stored. */
enum pk_chunk_kind {
    PK_CHUNK_TICKS = 1,
    PK_CHUNK_READINGS = 2,
    PK_CHUNK_HEAP_EVENTS = 3,
    PK_CHUNK_HEAP_LIVE = 4,  /* checkpoints of the PK_CHUNK_HEAP_EVENTS before it */
    PK_CHUNK_HEAP_FLOWS = 5, /* likewise */
    PK_CHUNK_HEAP_INDEX = 6,
    PK_CHUNK_LEVELS = 7,
    PK_CHUNK_SHARES = 32, /* see model/parts.h */
    PK_CHUNK_CALLS = 48,  /* see model/calls.h */
};

/* No event is later, so that sums of times do not overflow. It is 73 years. */
#define PK_LATEST_TIME (INT64_MAX / 4)

/* What a profile with events says of them, in its properties. */
struct pk_clock {
    int64_t end;            /* after every event */
    const char *unit;       /* static */
    uint64_t tick_measures; /* bit N: the ticks or the levels feed measure N */
    bool has_heap;
    bool has_snapshots; /* its heap is known at some moments only */
    int64_t resolution;
    int64_t peak_time; /* when its heap was largest */
};

PK_MUST_USE bool pk_clock_write(struct pk_run *run, const struct pk_clock *clock, struct pk_error *err);
/* False, with `clock` zeroed, if the profile has no events. */
bool pk_clock_read(const struct pk_run *run, uint32_t profile, struct pk_clock *clock);

/* The least width of 1, 2 or 5 times a power of ten that covers `span` in `most` slices. Checkpoints are taken at
 * multiples of the width for PK_GRID_SLICES. */
int64_t pk_slice_width(int64_t span, size_t most);
enum { PK_GRID_SLICES = 500 };

/* Working memory for writing and reading chunks. Zeroed, it is ready. */
struct pk_codec {
    struct pk_out bytes;
    struct pk_packer packer;
};

/* Compresses the memory output `plain` into a chunk of the newest profile, and clears it. */
PK_MUST_USE bool pk_codec_write(struct pk_codec *codec, struct pk_run *run, enum pk_chunk_kind kind, int64_t first_time,
                                int64_t last_time, struct pk_out *plain, struct pk_error *err);
/* `*cur` is valid until the codec's next call. */
PK_MUST_USE bool pk_codec_read(struct pk_codec *codec, const struct pk_run *run, const struct pk_chunk *chunk,
                               struct pk_cursor *cur, struct pk_error *err);
void pk_codec_fini(struct pk_codec *codec);

#define pk_fail_damaged(err) pk_fail(err, PK_E_STORE, "the run's events are damaged")

void pk_out_weight(struct pk_out *out, pk_weight weight);
pk_weight pk_cursor_weight(struct pk_cursor *cur);
/* A variance, or the change in one. Fails the cursor if no weight can have it. */
double pk_cursor_variance(struct pk_cursor *cur);
/* Fails the cursor unless the number is below `bound`. */
static inline uint32_t pk_cursor_id(struct pk_cursor *cur, size_t bound) {
    uint64_t id = pk_cursor_varint(cur);
    if (id < bound)
        return (uint32_t)id;
    pk_cursor_fail(cur);
    return 0;
}

/* Moves `*time` by a signed step, and fails the cursor if that takes it out of range. */
static inline void pk_cursor_step(struct pk_cursor *cur, int64_t *time) {
    int64_t step = pk_cursor_zigzag(cur);
    if (step < -*time || step > PK_LATEST_TIME - *time)
        pk_cursor_fail(cur);
    else
        *time += step;
}

#endif
