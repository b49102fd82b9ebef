/* Time samples summed in memory by thread and stack, for reading back. Adding is lock-free and safe in a signal
 * handler. */
#ifndef PK_SAMPLER_TICKS_TALLY_H
#define PK_SAMPLER_TICKS_TALLY_H

#include "sampler/stacks/stack.h"

struct pk_tally;

struct pk_tally_key {
    uint64_t thread, period;
    uint64_t clock; /* enum pkp_clock; as wide as the others, so that the key has no padding */
    char thread_name[64];
};

struct pk_tally_entry {
    struct pk_tally_entry *next_in_bucket, *older;
    struct pk_tally_key key;
    struct pk_stack stack;
    _Atomic uint64_t counts[PKP_STATES];
};

/* It holds at most `bytes` and starts with one reference. NULL on failure. */
struct pk_tally *pk_tally_new(size_t bytes);
void pk_tally_ref(struct pk_tally *tally);
void pk_tally_unref(struct pk_tally *tally);

void pk_tally_add(struct pk_tally *tally, const struct pk_tally_key *key, const struct pk_stack *stack,
                  enum profkit_state state, uint64_t periods);

/* Follow `older` for the rest. */
struct pk_tally_entry *pk_tally_newest(struct pk_tally *tally);
uint64_t pk_tally_lost(const struct pk_tally *tally);

/* The public iterator, which holds a reference. */
struct profkit_samples *pk_samples_open(struct pk_tally *tally);
const struct profkit_sample *pk_samples_next(struct profkit_samples *samples);
uint64_t pk_samples_lost(const struct profkit_samples *samples);
void pk_samples_close(struct profkit_samples *samples);

#endif
