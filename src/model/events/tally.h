/* Sums of heap events by cell. A cell is a stack and a set of labels, size and lifetime among them, with the charge of
 * one such block, so most events need only be counted. Those that bring a charge of their own are summed beside. */
#ifndef PK_MODEL_EVENTS_TALLY_H
#define PK_MODEL_EVENTS_TALLY_H

#include "model/events/chunks.h"

/* What some blocks stand for. Every field adds up. */
struct pk_charge {
    pk_weight bytes, objects;
    int64_t observations; /* 0 if they are exact */
    double bytes_variance, objects_variance;
};

static inline void pk_charge_add(struct pk_charge *sum, const struct pk_charge *charge, int64_t times) {
    sum->bytes += charge->bytes * times;
    sum->objects += charge->objects * times;
    /* Unsigned, so that the figures of a damaged store wrap around. */
    sum->observations = (int64_t)((uint64_t)sum->observations + (uint64_t)charge->observations * (uint64_t)times);
    sum->bytes_variance += charge->bytes_variance * (double)times;
    sum->objects_variance += charge->objects_variance * (double)times;
}

static inline pk_weight pk_charge_weight(const struct pk_charge *charge, bool objects) {
    return objects ? charge->objects : charge->bytes;
}

/* For blocks that exist, not for a difference. */
struct pk_noise pk_charge_noise(const struct pk_charge *charge, bool objects);
void pk_charge_write(struct pk_out *out, const struct pk_charge *charge);
struct pk_charge pk_charge_read(struct pk_cursor *cur);

/* A zeroed tally has no cells. */
struct pk_tally {
    PK_VEC(int64_t) counts;
    PK_VEC(struct pk_charge) charges; /* may be shorter */
    PK_VEC(uint64_t) touched;         /* a bit for each cell */
};

PK_MUST_USE bool pk_tally_reserve(struct pk_tally *tally, size_t cells, struct pk_error *err);
void pk_tally_clear(struct pk_tally *tally);
void pk_tally_fini(struct pk_tally *tally);

static inline void pk_tally_count(struct pk_tally *tally, uint32_t cell, int64_t times) {
    tally->counts.items[cell] += times;
    tally->touched.items[cell / 64] |= (uint64_t)1 << cell % 64;
}

PK_MUST_USE bool pk_tally_charge(struct pk_tally *tally, uint32_t cell, const struct pk_charge *charge, int64_t times,
                                 struct pk_error *err);

/* Moves `*cell` to the first from there on that may have something: `for (cell = 0; pk_tally_next(t, &cell); cell++)`
 */
static inline bool pk_tally_next(const struct pk_tally *tally, uint32_t *cell) {
    size_t word = *cell / 64;
    uint64_t bits = word < tally->touched.count ? tally->touched.items[word] & UINT64_MAX << *cell % 64 : 0;
    while (!bits && ++word < tally->touched.count)
        bits = tally->touched.items[word];
    if (bits)
        *cell = (uint32_t)word * 64 + (uint32_t)__builtin_ctzll(bits);
    return bits != 0;
}

/* Writes the tally, with its length in front, and clears it. `scratch` is a memory output. */
void pk_tally_write(struct pk_tally *tally, struct pk_out *scratch, struct pk_out *out);
/* Adds a written tally of at most so many `events` to `tally`, or skips it if that is NULL. */
PK_MUST_USE bool pk_tally_read(struct pk_tally *tally, struct pk_cursor *cur, uint64_t events, struct pk_error *err);

#endif
