#include "model/parts.h"

#include "base/containers/map.h"
#include "model/events/chunks.h"

#include <math.h>

/* For each measure: a count, and that many of a stack, labels, a weight and its noise. */
static void write_shares(const struct pk_run *run, struct pk_measure *measure, struct pk_out *out) {
    int64_t last = 0;
    pk_out_varint(out, measure->shares.count);
    for (size_t i = 0; i < measure->shares.count; i++) {
        const struct pk_share *share = &measure->shares.items[i];
        struct pk_sample sample = run->samples.items[share->sample];
        pk_out_zigzag(out, sample.stack - last);
        pk_out_varint(out, sample.labels);
        pk_out_weight(out, share->weight);
        pk_out_varint(out, share->noise.observations * 2 + (share->noise.variance > 0));
        if (share->noise.variance > 0)
            pk_out_f64(out, share->noise.variance);
        last = sample.stack;
        measure->share_ids.items[share->sample] = 0;
    }
    measure->shares.count = 0;
}

bool pk_parts_finish(struct pk_run *run, struct pk_error *err) {
    if (!run->keeps_shares)
        return true;
    run->keeps_shares = false;
    struct pk_out bytes = {0};
    struct pk_packer packer = {0};
    for (uint32_t i = 0; i < run->measures.count; i++)
        write_shares(run, &run->measures.items[i], &bytes);
    struct pk_text plain = pk_out_text(&bytes), packed;
    bool ok = pk_out_flush(&bytes, err) && pk_pack(&packer, plain, &packed, err) &&
              pk_run_add_chunk(run, PK_CHUNK_SHARES, 0, 0, packed, err);
    pk_packer_fini(&packer);
    pk_out_fini(&bytes);
    return ok;
}

struct reader {
    const struct pk_run *run;
    uint32_t measure;
    PK_VEC(struct pk_share) rest; /* what the profiles read so far leave */
    struct pk_map rest_ids;       /* by stack and labels: one more than the index there */
    pk_part_fn *visit;
    void *context;
};

static bool add_sum(struct reader *r, uint32_t index, struct pk_error *err) {
    const struct pk_measure *sums = &r->run->measures.items[r->measure];
    uint64_t key = pk_pair(r->run->samples.items[index].stack, r->run->samples.items[index].labels);
    uint32_t id = pk_map_get(&r->rest_ids, key);
    if (!id || id > r->rest.count) {
        id = (uint32_t)r->rest.count + 1;
        if (!pk_vec_push(&r->rest, (struct pk_share){.sample = index}, err) || !pk_map_set(&r->rest_ids, key, id, err))
            return false;
    }
    struct pk_share *rest = &r->rest.items[id - 1];
    rest->weight += pk_measure_weight(sums, index);
    pk_noise_add(&rest->noise, pk_measure_noise(sums, index));
    return true;
}

static bool take_share(struct reader *r, struct pk_sample sample, pk_weight weight, struct pk_noise noise,
                       struct pk_error *err) {
    uint32_t id = pk_map_get(&r->rest_ids, pk_pair(sample.stack, sample.labels));
    if (!id || id > r->rest.count)
        return pk_fail_damaged(err);
    struct pk_share *rest = &r->rest.items[id - 1];
    rest->weight -= weight;
    rest->noise.observations -=
        noise.observations < rest->noise.observations ? noise.observations : rest->noise.observations;
    rest->noise.variance = rest->noise.observations ? fmax(0, rest->noise.variance - noise.variance) : 0;
    if (pk_weight_abs(rest->weight) > 2 * PK_WEIGHT_MAX)
        return pk_fail_damaged(err);
    return !weight || r->visit(r->context, sample, weight, noise, err);
}

static bool read_shares(struct reader *r, uint32_t profile, struct pk_cursor cur, struct pk_error *err) {
    for (uint32_t measure = 0; measure <= r->measure && pk_cursor_left(&cur); measure++) {
        struct pk_sample sample = {.profile = profile};
        for (uint64_t count = pk_cursor_varint(&cur); count; count--) {
            sample.stack += (uint32_t)pk_cursor_zigzag(&cur);
            sample.labels = pk_cursor_id(&cur, r->run->label_sets.count);
            pk_weight weight = pk_cursor_weight(&cur);
            uint64_t observations = pk_cursor_varint(&cur);
            struct pk_noise noise = {observations / 2, observations % 2 ? pk_cursor_variance(&cur) : 0};
            if (!pk_cursor_ok(&cur))
                return pk_fail_damaged(err);
            if (measure == r->measure && !take_share(r, sample, weight, noise, err))
                return false;
        }
    }
    return true;
}

bool pk_parts_visit(const struct pk_run *run, uint32_t measure, pk_part_fn *visit, void *context,
                    struct pk_error *err) {
    struct reader r = {.run = run, .measure = measure, .visit = visit, .context = context};
    struct pk_codec codec = {0};
    size_t found = 0;
    bool ok = true;
    for (uint32_t i = 0; ok && i < run->samples.count; i++)
        ok = add_sum(&r, i, err);
    for (size_t i = 0; ok && i < run->chunks.count; i++) {
        const struct pk_chunk *chunk = &run->chunks.items[i];
        struct pk_text plain;
        found += chunk->kind == PK_CHUNK_SHARES;
        ok = chunk->kind != PK_CHUNK_SHARES || (pk_run_read_chunk(run, chunk, &codec.bytes, err) &&
                                                pk_unpack(&codec.packer, pk_out_text(&codec.bytes), &plain, err) &&
                                                read_shares(&r, chunk->profile, pk_cursor_over(plain, 0), err));
    }
    if (ok && found + 1 != run->profiles.count)
        ok = pk_fail(err, PK_E_USAGE,
                     "'%s' was stored with only the sums of its parts. To tell them apart, import its files again",
                     pk_run_text(run, run->name));
    for (size_t i = 0; ok && i < r.rest.count; i++) {
        const struct pk_share *rest = &r.rest.items[i];
        ok = !rest->weight || visit(context, run->samples.items[rest->sample], rest->weight, rest->noise, err);
    }
    pk_vec_free(&r.rest);
    pk_map_fini(&r.rest_ids);
    pk_codec_fini(&codec);
    return ok;
}
