#include "model/events/tally.h"

struct pk_noise pk_charge_noise(const struct pk_charge *charge, bool objects) {
    double variance = objects ? charge->objects_variance : charge->bytes_variance;
    if (charge->observations <= 0 || !pk_charge_weight(charge, objects))
        return PK_NO_NOISE;
    return (struct pk_noise){(uint64_t)charge->observations, variance > 0 ? variance : 0};
}

void pk_charge_write(struct pk_out *out, const struct pk_charge *charge) {
    bool varies = charge->bytes_variance != 0 || charge->objects_variance != 0;
    pk_out_weight(out, charge->bytes);
    pk_out_weight(out, charge->objects);
    pk_out_zigzag(out, charge->observations * 2 + varies);
    if (varies) {
        pk_out_f64(out, charge->bytes_variance);
        pk_out_f64(out, charge->objects_variance);
    }
}

struct pk_charge pk_charge_read(struct pk_cursor *cur) {
    struct pk_charge charge = {0};
    charge.bytes = pk_cursor_weight(cur);
    charge.objects = pk_cursor_weight(cur);
    int64_t head = pk_cursor_zigzag(cur);
    charge.observations = head >> 1;
    if (head & 1) {
        charge.bytes_variance = pk_cursor_variance(cur);
        charge.objects_variance = pk_cursor_variance(cur);
    }
    return charge;
}

bool pk_tally_reserve(struct pk_tally *tally, size_t cells, struct pk_error *err) {
    return pk_vec_extend(&tally->counts, cells, err) && pk_vec_extend(&tally->touched, cells / 64 + 1, err);
}

void pk_tally_clear(struct pk_tally *tally) {
    for (size_t word = 0; word < tally->touched.count; word++) {
        for (uint64_t bits = tally->touched.items[word]; bits; bits &= bits - 1) {
            size_t cell = word * 64 + (size_t)__builtin_ctzll(bits);
            tally->counts.items[cell] = 0;
            if (cell < tally->charges.count)
                tally->charges.items[cell] = (struct pk_charge){0};
        }
        tally->touched.items[word] = 0;
    }
}

void pk_tally_fini(struct pk_tally *tally) {
    pk_vec_free(&tally->counts);
    pk_vec_free(&tally->charges);
    pk_vec_free(&tally->touched);
}

bool pk_tally_charge(struct pk_tally *tally, uint32_t cell, const struct pk_charge *charge, int64_t times,
                     struct pk_error *err) {
    if (!pk_vec_extend(&tally->charges, (size_t)cell + 1, err))
        return false;
    pk_tally_count(tally, cell, 0);
    pk_charge_add(&tally->charges.items[cell], charge, times);
    return true;
}

/* Nearly every gap and count fits one byte. */
static void write_small(struct pk_out *out, uint64_t value) {
    if (value < 0x80)
        pk_out_char(out, (char)value);
    else
        pk_out_varint(out, value);
}

static uint64_t read_small(struct pk_cursor *cur) {
    return cur->at < cur->end && *cur->at < 0x80 ? *cur->at++ : pk_cursor_varint(cur);
}

/* An entry is a gap and a count. A count of zero announces a charge. */
void pk_tally_write(struct pk_tally *tally, struct pk_out *scratch, struct pk_out *out) {
    pk_out_clear(scratch);
    for (uint32_t cell = 0, previous = 0; pk_tally_next(tally, &cell); cell++) {
        int64_t count = tally->counts.items[cell];
        if (count) {
            write_small(scratch, cell - previous);
            write_small(scratch, (uint64_t)count << 1 ^ (uint64_t)(count >> 63));
            previous = cell;
        }
        if (cell >= tally->charges.count)
            continue;
        const struct pk_charge *charge = &tally->charges.items[cell];
        if (charge->bytes || charge->objects || charge->observations) {
            write_small(scratch, cell - previous);
            write_small(scratch, 0);
            pk_charge_write(scratch, charge);
            previous = cell;
        }
    }
    pk_tally_clear(tally);
    if (scratch->failure)
        out->failure = scratch->failure;
    pk_out_varint(out, scratch->bytes.count);
    pk_out_bytes(out, scratch->bytes.items, scratch->bytes.count);
}

bool pk_tally_read(struct pk_tally *tally, struct pk_cursor *cur, uint64_t events, struct pk_error *err) {
    struct pk_cursor entries = pk_cursor_sub(cur, pk_cursor_varint(cur));
    for (uint64_t cell = 0; tally && pk_cursor_left(&entries);) {
        cell += read_small(&entries);
        uint64_t count = read_small(&entries);
        uint64_t size = count / 2 + count % 2;
        if (cell >= tally->counts.count || size > events)
            return pk_fail_damaged(err);
        events -= size;
        if (count) {
            pk_tally_count(tally, (uint32_t)cell, (int64_t)(count >> 1 ^ -(count & 1)));
            continue;
        }
        struct pk_charge charge = pk_charge_read(&entries);
        if (!pk_tally_charge(tally, (uint32_t)cell, &charge, 1, err))
            return false;
    }
    return pk_cursor_ok(&entries) || pk_fail_damaged(err);
}
