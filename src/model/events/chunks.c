#include "model/events/chunks.h"

#include "model/events/events.h"

#include <inttypes.h>
#include <math.h>

enum { VERSION = 1 };
enum { HAS_HEAP = 1, HAS_SNAPSHOTS = 2 };

/* The index is stored. */
static const char *const time_units[] = {PK_UNIT_NS, PK_UNIT_BYTES, PK_TIME_INSTRUCTIONS};

bool pk_clock_write(struct pk_run *run, const struct pk_clock *clock, struct pk_error *err) {
    int64_t unit = PK_COUNT(time_units) - 1;
    while (unit && strcmp(time_units[unit], clock->unit) != 0)
        unit--;
    int64_t heap = (clock->has_heap ? HAS_HEAP : 0) | (clock->has_snapshots ? HAS_SNAPSHOTS : 0);
    return pk_run_set_property(run, "events.version", VERSION, err) &&
           pk_run_set_property(run, "events.end", clock->end, err) &&
           pk_run_set_property(run, "events.unit", unit, err) &&
           pk_run_set_property(run, "events.tick_measures", (int64_t)clock->tick_measures, err) &&
           pk_run_set_property(run, "events.heap", heap, err) &&
           pk_run_set_property(run, "events.resolution", clock->resolution, err) &&
           pk_run_set_property(run, "events.peak_time", clock->peak_time, err);
}

/* A property that is missing or out of range reads as 0. */
static int64_t property(const struct pk_run *run, uint32_t profile, const char *key, int64_t most) {
    int64_t value;
    return pk_run_property(run, profile, key, &value) && value > 0 && value <= most ? value : 0;
}

bool pk_clock_read(const struct pk_run *run, uint32_t profile, struct pk_clock *clock) {
    *clock = (struct pk_clock){.end = property(run, profile, "events.end", PK_LATEST_TIME + 1)};
    if (!clock->end)
        return false;
    int64_t heap = property(run, profile, "events.heap", INT64_MAX);
    clock->unit = time_units[property(run, profile, "events.unit", PK_COUNT(time_units) - 1)];
    clock->tick_measures = (uint64_t)property(run, profile, "events.tick_measures", INT64_MAX);
    clock->has_heap = heap & HAS_HEAP;
    clock->has_snapshots = heap & HAS_SNAPSHOTS;
    clock->resolution = property(run, profile, "events.resolution", PK_LATEST_TIME);
    clock->peak_time = property(run, profile, "events.peak_time", PK_LATEST_TIME);
    return true;
}

int64_t pk_slice_width(int64_t span, size_t most) {
    int64_t least = (span - 1) / (int64_t)most + 1, power = 1;
    while (power * 5 < least)
        power *= 10;
    return power >= least ? power : power * 2 >= least ? power * 2 : power * 5;
}

bool pk_codec_write(struct pk_codec *codec, struct pk_run *run, enum pk_chunk_kind kind, int64_t first_time,
                    int64_t last_time, struct pk_out *plain, struct pk_error *err) {
    struct pk_text text = pk_out_text(plain), packed;
    bool ok = pk_out_flush(plain, err) && pk_pack(&codec->packer, text, &packed, err) &&
              pk_run_add_chunk(run, kind, first_time, last_time, packed, err);
    pk_out_clear(plain);
    return ok;
}

bool pk_codec_read(struct pk_codec *codec, const struct pk_run *run, const struct pk_chunk *chunk,
                   struct pk_cursor *cur, struct pk_error *err) {
    int64_t version = property(run, chunk->profile, "events.version", INT64_MAX);
    if (version != VERSION)
        return pk_fail(err, PK_E_STORE, "the run's events have version %" PRId64 ", which needs a newer profkit",
                       version);
    struct pk_text plain;
    if (!pk_run_read_chunk(run, chunk, &codec->bytes, err) ||
        !pk_unpack(&codec->packer, (struct pk_text){codec->bytes.bytes.items, codec->bytes.bytes.count}, &plain, err))
        return false;
    *cur = pk_cursor_over(plain, 0);
    return true;
}

void pk_codec_fini(struct pk_codec *codec) {
    pk_out_fini(&codec->bytes);
    pk_packer_fini(&codec->packer);
}

/* Most weights are small and whole, and take the short form. */
void pk_out_weight(struct pk_out *out, pk_weight weight) {
    int64_t narrow = (int64_t)weight, one = (int64_t)PK_WEIGHT_ONE;
    if (narrow == weight && narrow % one == 0) {
        pk_out_zigzag(out, narrow / one * 2);
        return;
    }
    pk_out_zigzag(out, (int64_t)(weight >> 64) * 2 + 1);
    pk_out_varint(out, (uint64_t)weight);
}

/* Like pk_weight_take, it reads a weight beyond 64 bits as one just above PK_WEIGHT_MAX, which leaves room for sums. */
pk_weight pk_cursor_weight(struct pk_cursor *cur) {
    int64_t head = pk_cursor_zigzag(cur);
    if (!(head & 1))
        return pk_weight_of(head / 2);
    pk_weight weight = (head >> 1) * ((pk_weight)1 << 64) + pk_cursor_varint(cur), most = PK_WEIGHT_MAX + PK_WEIGHT_ONE;
    return weight > most ? most : weight < -most ? -most : weight;
}

double pk_cursor_variance(struct pk_cursor *cur) {
    double variance = pk_cursor_f64(cur);
    /* The square of the largest weight is 2^126. */
    if (fabs(variance) < 0x1p200)
        return variance;
    pk_cursor_fail(cur);
    return 0;
}
