#include "sampler/ticks/tally.h"

enum { BUCKETS = 16384 };

struct pk_tally {
    size_t bytes;
    _Atomic size_t used, references;
    _Atomic uint64_t lost;
    struct pk_tally_entry *_Atomic newest;
    struct pk_tally_entry *_Atomic buckets[BUCKETS];
};

struct profkit_samples {
    struct pk_tally *tally;
    struct pk_tally_entry *next;
    struct profkit_sample sample;
    struct profkit_frame frames[PKP_MAX_DEPTH];
};

struct pk_tally *pk_tally_new(size_t bytes) {
    struct pk_tally *tally = pk_os_map(bytes);
    if (tally) {
        tally->bytes = bytes;
        tally->used = sizeof *tally;
        tally->references = 1;
    }
    return tally;
}

void pk_tally_ref(struct pk_tally *tally) {
    tally->references++;
}

void pk_tally_unref(struct pk_tally *tally) {
    if (tally && --tally->references == 0)
        pk_os_unmap(tally, tally->bytes);
}

static bool matches(const struct pk_tally_entry *entry, const struct pk_tally_key *key, const struct pk_stack *stack) {
    return entry->stack.length == stack->length && entry->stack.from_runtime == stack->from_runtime &&
           memcmp(&entry->key, key, sizeof *key) == 0 && memcmp(entry->stack.bytes, stack->bytes, stack->length) == 0;
}

void pk_tally_add(struct pk_tally *tally, const struct pk_tally_key *key, const struct pk_stack *stack,
                  enum profkit_state state, uint64_t periods) {
    uint64_t hash = pk_hash(key, sizeof *key) ^ pk_hash(stack->bytes, stack->length);
    struct pk_tally_entry *_Atomic *bucket = &tally->buckets[hash % BUCKETS];
    struct pk_tally_entry *entry = *bucket;
    while (entry && !matches(entry, key, stack))
        entry = entry->next_in_bucket;
    if (entry) {
        entry->counts[state] += periods;
        return;
    }
    size_t bytes = (sizeof *entry + stack->length + 7) & ~(size_t)7, at = atomic_fetch_add(&tally->used, bytes);
    if (at + bytes > tally->bytes) {
        tally->lost += periods;
        return;
    }
    entry = (struct pk_tally_entry *)((char *)tally + at);
    entry->key = *key;
    entry->stack = *stack;
    entry->stack.bytes = memcpy(entry + 1, stack->bytes, stack->length);
    entry->counts[state] = periods;
    entry->next_in_bucket = *bucket;
    while (!atomic_compare_exchange_weak(bucket, &entry->next_in_bucket, entry))
        continue;
    entry->older = tally->newest;
    while (!atomic_compare_exchange_weak(&tally->newest, &entry->older, entry))
        continue;
}

struct pk_tally_entry *pk_tally_newest(struct pk_tally *tally) {
    return tally->newest;
}

uint64_t pk_tally_lost(const struct pk_tally *tally) {
    return tally->lost;
}

struct profkit_samples *pk_samples_open(struct pk_tally *tally) {
    struct profkit_samples *samples = tally ? pk_os_map(sizeof *samples) : NULL;
    if (samples) {
        pk_tally_ref(tally);
        samples->tally = tally;
        samples->next = tally->newest;
    }
    return samples;
}

const struct profkit_sample *pk_samples_next(struct profkit_samples *samples) {
    const struct pk_tally_entry *entry = samples ? samples->next : NULL;
    if (!entry)
        return NULL;
    samples->next = entry->older;
    samples->sample = (struct profkit_sample){.period = entry->key.period,
                                              .thread = entry->key.thread,
                                              .thread_name = entry->key.thread_name,
                                              .clock = (enum profkit_clock)entry->key.clock,
                                              .depth = entry->stack.depth,
                                              .frames = samples->frames};
    for (size_t state = 0; state < PKP_STATES; state++)
        samples->sample.counts[state] = entry->counts[state];
    pk_stack_decode(&entry->stack, samples->frames);
    return &samples->sample;
}

uint64_t pk_samples_lost(const struct profkit_samples *samples) {
    return samples ? pk_tally_lost(samples->tally) : 0;
}

void pk_samples_close(struct profkit_samples *samples) {
    if (samples)
        pk_tally_unref(samples->tally);
    pk_os_unmap(samples, sizeof *samples);
}
