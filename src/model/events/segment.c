#include "model/events/segment.h"

/* By flow and op: what an event counts for. */
static const int8_t signs[PK_FLOW_COUNT][PK_OP_MASK + 1] = {
    [PK_FLOW_LIVE] = {[PK_OP_ALLOC] = 1,
                      [PK_OP_FREE] = -1,
                      [PK_OP_FREE_TEMPORARY] = -1,
                      [PK_OP_EXIT] = -1,
                      [PK_OP_DISCARD] = -1,
                      [PK_OP_ADJUST] = 1},
    [PK_FLOW_ALLOCATED] = {[PK_OP_ALLOC] = 1},
    [PK_FLOW_TEMPORARY] = {[PK_OP_FREE_TEMPORARY] = 1},
    [PK_FLOW_PROMOTED] = {[PK_OP_PROMOTE] = 1},
    [PK_FLOW_EXITED] = {[PK_OP_EXIT] = 1},
};

/* Sets `low` to the first index of `vec` at which `is_before`, an expression of `middle`, is false. */
#define BISECT(vec, low, is_before)                                                                                    \
    for (size_t high = (vec).count; (low) < high;) {                                                                   \
        size_t middle = (low) + (high - (low)) / 2;                                                                    \
        if (is_before)                                                                                                 \
            (low) = middle + 1;                                                                                        \
        else                                                                                                           \
            high = middle;                                                                                             \
    }

static size_t first_charge(const struct pk_segment *segment, size_t event) {
    size_t index = 0;
    BISECT(segment->charges, index, segment->charges.items[middle].event < event)
    return index;
}

static int64_t time_of(const struct pk_segment *segment, size_t event) {
    size_t index = 0;
    BISECT(segment->moments, index, segment->moments.items[middle].first <= event)
    return segment->moments.items[index - 1].time;
}

size_t pk_segment_find(const struct pk_segment *segment, int64_t time) {
    size_t index = 0;
    BISECT(segment->moments, index, segment->moments.items[middle].time < time)
    return index < segment->moments.count ? segment->moments.items[index].first : segment->codes.count;
}

/* The usual case: every event weighs what its cell does, and is no part of a snapshot. */
static struct pk_swing swing_of_blocks(const uint32_t *codes, const pk_weight *weights, size_t from, size_t to) {
    pk_weight total = 0, highest = 0, lowest = 0;
    size_t rise_end = from;
    for (size_t i = from; i < to; i++) {
        total += weights[codes[i] >> PK_CELL_SHIFT] * signs[PK_FLOW_LIVE][codes[i] & PK_OP_MASK];
        if (__builtin_expect(total > highest, 0)) {
            highest = total;
            rise_end = i + 1;
        } else if (__builtin_expect(total < lowest, 0)) {
            lowest = total;
        }
    }
    return (struct pk_swing){total, highest, lowest, rise_end, 0};
}

static struct pk_swing swing_of_charges(const struct pk_segment *segment, struct pk_level level, size_t from,
                                        size_t to) {
    struct pk_swing swing = {.rise_end = from};
    size_t charge = first_charge(segment, from);
    for (size_t i = from; i < to; i++) {
        uint32_t code = segment->codes.items[i], cell = code >> PK_CELL_SHIFT;
        pk_weight weight = level.weights[cell];
        if (code & PK_OWN_CHARGE) {
            weight = pk_charge_weight(&segment->charges.items[charge++].charge, level.objects);
            weight = !level.counted || level.counted[cell] ? weight : 0;
        }
        swing.change += weight * signs[PK_FLOW_LIVE][code & PK_OP_MASK];
        if ((code & PK_OP_MASK) == PK_OP_ADJUST)
            continue;
        if (swing.change > swing.highest) {
            swing.highest = swing.change;
            swing.rise_end = i + 1;
        } else if (swing.change < swing.lowest) {
            swing.lowest = swing.change;
        }
    }
    return swing;
}

struct pk_swing pk_segment_swing(const struct pk_segment *segment, struct pk_level level, size_t from, size_t to) {
    struct pk_swing swing = segment->charges.count ? swing_of_charges(segment, level, from, to)
                                                   : swing_of_blocks(segment->codes.items, level.weights, from, to);
    if (swing.highest)
        swing.highest_time = time_of(segment, swing.rise_end - 1);
    return swing;
}

uint32_t pk_segment_flows(const struct pk_segment *segment) {
    uint32_t ops = 0, flows = 0;
    for (size_t i = 0; i < segment->codes.count; i++)
        ops |= 1u << (segment->codes.items[i] & PK_OP_MASK);
    for (uint32_t flow = 0; flow < PK_FLOW_COUNT; flow++)
        for (uint32_t op = 0; op <= PK_OP_MASK; op++)
            flows |= (uint32_t)(signs[flow][op] && ops >> op & 1) << flow;
    return flows;
}

bool pk_segment_sum(const struct pk_segment *segment, enum pk_flow flow, size_t from, size_t to, struct pk_tally *tally,
                    struct pk_error *err) {
    const uint32_t *codes = segment->codes.items;
    int64_t *counts = tally->counts.items, counted[1 << PK_CELL_SHIFT] = {0};
    uint64_t *touched = tally->touched.items;
    for (size_t op = 0; op <= PK_OP_MASK; op++)
        counted[op] = (int64_t)signs[flow][op];
    /* Allocations and frees come in no order that a branch could predict. The other flows are rare. */
    bool is_rare = flow > PK_FLOW_ALLOCATED;
    for (size_t i = from; i < to; i++) {
        uint32_t cell = codes[i] >> PK_CELL_SHIFT;
        int64_t sign = counted[codes[i] % PK_COUNT(counted)];
        if (is_rare && !sign)
            continue;
        counts[cell] += sign;
        touched[cell / 64] |= (uint64_t)(sign & 1) << cell % 64;
    }
    for (size_t i = first_charge(segment, from); i < segment->charges.count; i++) {
        const struct pk_own_charge *own = &segment->charges.items[i];
        if (own->event >= to)
            break;
        int64_t sign = counted[codes[own->event] & PK_OP_MASK];
        if (sign && !pk_tally_charge(tally, codes[own->event] >> PK_CELL_SHIFT, &own->charge, sign, err))
            return false;
    }
    return true;
}

/* A step of one byte is as likely as one of two, so those take no branch. */
static inline char *put_step(char *at, uint64_t step) {
    for (; step >= 1 << 14; step >>= 7)
        *at++ = (char)(step | 0x80);
    bool is_long = step >= 0x80;
    at[0] = (char)(step | (unsigned)is_long << 7);
    at[1] = (char)(step >> 7);
    return at + 1 + is_long;
}

static void write_moments(const struct pk_moment *moments, size_t count, struct pk_out *out) {
    enum { LONGEST_MOMENT = 10 + 5 };
    pk_out_varint(out, count);
    char *start = pk_out_room(out, count * LONGEST_MOMENT), *at = start;
    if (!start)
        return;
    for (size_t i = 0; i < count; i++)
        at = put_step(at, (uint64_t)(moments[i].time - (i ? moments[i - 1].time : 0)));
    for (size_t i = 1; i < count; i++)
        at = put_step(at, moments[i].first - moments[i - 1].first);
    out->bytes.count += (size_t)(at - start);
}

/* Codes are written a byte plane at a time, which gives the compressor one kind of byte at a time. */
void pk_segment_write(const struct pk_segment *segment, struct pk_out *out) {
    const uint32_t *codes = segment->codes.items;
    size_t count = segment->codes.count, planes = 1;
    uint32_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= codes[i];
    while (bits >>= 8)
        planes++;
    pk_out_varint(out, count);
    pk_out_varint(out, planes);
    for (size_t plane = 0; plane < planes; plane++) {
        char *room = pk_out_room(out, count);
        if (!room)
            return;
        for (size_t i = 0; i < count; i++)
            room[i] = (char)(codes[i] >> plane * 8);
        out->bytes.count += count;
    }
    write_moments(segment->moments.items, segment->moments.count, out);
    for (size_t i = 0; i < segment->charges.count; i++)
        pk_charge_write(out, &segment->charges.items[i].charge);
}

static bool read_codes(struct pk_segment *segment, struct pk_cursor *cur, struct pk_error *err) {
    size_t count = pk_cursor_id(cur, pk_cursor_left(cur)), planes = pk_cursor_id(cur, sizeof(uint32_t) + 1);
    const unsigned char *bytes = (const unsigned char *)pk_cursor_bytes(cur, count * planes).at;
    if (!pk_cursor_ok(cur) || !count || !planes)
        return pk_fail_damaged(err);
    if (!pk_vec_reserve(&segment->codes, count, err))
        return false;
    segment->codes.count = count;
    uint32_t *codes = segment->codes.items;
    for (size_t i = 0; i < count; i++)
        codes[i] = bytes[i];
    for (size_t plane = 1; plane < planes; plane++)
        for (size_t i = 0; i < count; i++)
            codes[i] |= (uint32_t)bytes[plane * count + i] << plane * 8;
    return true;
}

static bool read_moments(struct pk_segment *segment, struct pk_cursor *cur, struct pk_error *err) {
    size_t count = pk_cursor_id(cur, segment->codes.count + 1);
    if (!count)
        return pk_fail_damaged(err);
    if (!pk_vec_extend(&segment->moments, count, err))
        return false;
    struct pk_moment *moments = segment->moments.items;
    for (uint64_t i = 0, time = 0; i < count; i++) {
        uint64_t step = pk_cursor_varint(cur);
        if (step > PK_LATEST_TIME - time)
            return pk_fail_damaged(err);
        moments[i].time = (int64_t)(time += step);
    }
    for (size_t i = 1; i < count; i++)
        moments[i].first = moments[i - 1].first + pk_cursor_id(cur, segment->codes.count - moments[i - 1].first);
    return true;
}

bool pk_segment_read(struct pk_segment *segment, struct pk_cursor *cur, size_t cells, struct pk_error *err) {
    pk_segment_clear(segment);
    if (!read_codes(segment, cur, err) || !read_moments(segment, cur, err))
        return false;
    uint32_t highest = 0, bits = 0;
    for (size_t i = 0; i < segment->codes.count; i++) {
        highest = segment->codes.items[i] > highest ? segment->codes.items[i] : highest;
        bits |= segment->codes.items[i];
    }
    for (uint32_t i = 0; bits & PK_OWN_CHARGE && i < segment->codes.count && pk_cursor_ok(cur); i++) {
        if (segment->codes.items[i] & PK_OWN_CHARGE) {
            struct pk_own_charge own = {pk_charge_read(cur), i};
            if (!pk_vec_push(&segment->charges, own, err))
                return false;
        }
    }
    return (pk_cursor_ok(cur) && highest >> PK_CELL_SHIFT < cells) || pk_fail_damaged(err);
}

void pk_segment_clear(struct pk_segment *segment) {
    segment->codes.count = segment->moments.count = segment->charges.count = 0;
}

void pk_segment_fini(struct pk_segment *segment) {
    pk_vec_free(&segment->codes);
    pk_vec_free(&segment->moments);
    pk_vec_free(&segment->charges);
}
