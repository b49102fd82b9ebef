/* A run's measures, and its samples with their weights. */
#include "model/run.h"

bool pk_run_find_measure(const struct pk_run *run, const char *name, uint32_t *measure) {
    for (uint32_t i = 0; i < run->measures.count; i++) {
        if (strcmp(pk_run_text(run, run->measures.items[i].name), name) == 0) {
            *measure = i;
            return true;
        }
    }
    return false;
}

bool pk_run_measure(struct pk_run *run, const char *name, const char *unit, enum pk_accuracy accuracy,
                    uint32_t *measure, struct pk_error *err) {
    struct pk_measure wanted = {.accuracy = accuracy};
    if (!pk_run_string(run, pk_text_of(name), &wanted.name, err) ||
        !pk_run_string(run, pk_text_of(unit), &wanted.unit, err))
        return false;
    if (!pk_run_find_measure(run, pk_run_text(run, wanted.name), measure)) {
        *measure = (uint32_t)run->measures.count;
        if (*measure == PK_MAX_MEASURES)
            return pk_fail(err, PK_E_LIMIT, "more than %d measures, which is the limit", PK_MAX_MEASURES);
        if (!pk_vec_push(&run->measures, wanted, err))
            return false;
    }
    struct pk_measure *found = &run->measures.items[*measure];
    if (found->unit != wanted.unit)
        return pk_fail(err, PK_E_FORMAT, "it has '%s' in %s, but the run has it in %s", name, unit,
                       pk_run_text(run, found->unit));
    if (accuracy > found->accuracy)
        found->accuracy = accuracy;
    pk_run_profile(run)->measures |= (uint64_t)1 << *measure;
    return pk_run_read_measure(run, *measure, err);
}

static bool reserve_weights(struct pk_measure *column, size_t count, struct pk_error *err) {
    return pk_vec_reserve(&column->weights, count, err) &&
           (column->accuracy != PK_SAMPLED || pk_vec_reserve(&column->noise, count, err));
}

bool pk_run_expect_samples(struct pk_run *run, size_t count, struct pk_error *err) {
    for (size_t i = 0; i < run->measures.count; i++)
        if (!reserve_weights(&run->measures.items[i], count, err))
            return false;
    return pk_vec_reserve(&run->samples, count, err);
}

bool pk_run_read_measure(struct pk_run *run, uint32_t measure, struct pk_error *err) {
    if (!run->measures.items[measure].unread)
        return true;
    run->measures.items[measure].unread = false;
    bool keeps_shares = run->keeps_shares;
    run->keeps_shares = false;
    bool ok = reserve_weights(&run->measures.items[measure], run->samples.count, err) &&
              run->backing.read_measure(run->backing.context, run, measure, err);
    run->keeps_shares = keeps_shares;
    return ok;
}

static uint32_t hash_sample(struct pk_sample sample) {
    return pk_hash_number(pk_pair(sample.labels, sample.stack) + sample.profile * 0x9e3779b97f4a7c15);
}

/* Finds a sample among the earlier ones. Index ids are one more than the sample's. */
static bool find_sample(struct pk_run *run, struct pk_sample wanted, uint32_t *found, struct pk_error *err) {
    struct pk_index *index = &run->sample_index;
    while (index->count < run->samples.count)
        if (!pk_index_add(index, hash_sample(run->samples.items[index->count]), index->count + 1, err))
            return false;
    struct pk_probe probe = pk_index_probe(index, hash_sample(wanted));
    while ((*found = pk_index_next(index, &probe)))
        if (memcmp(&run->samples.items[*found - 1], &wanted, sizeof wanted) == 0)
            break;
    return true;
}

bool pk_run_sample(struct pk_run *run, pk_stack_id stack, pk_labels_id labels, uint32_t *sample, struct pk_error *err) {
    struct pk_sample wanted = {.stack = stack, .labels = labels};
    if (run->kind != PK_RUN_PARTS)
        wanted.profile = pk_run_profile_index(run);
    /* A stack newer than every sampled one needs no search. Sorted input never builds the index. */
    uint32_t found = 0;
    if (stack <= run->newest_sampled && !find_sample(run, wanted, &found, err))
        return false;
    *sample = found ? found - 1 : (uint32_t)run->samples.count;
    if (found)
        return true;
    if (run->samples.count == PK_MAX_SAMPLES)
        return pk_fail(err, PK_E_LIMIT, "more than %u distinct samples, which is the limit", PK_MAX_SAMPLES);
    if (stack > run->newest_sampled)
        run->newest_sampled = stack;
    return pk_vec_push(&run->samples, wanted, err);
}

/* Makes `index` exist. Mostly it is the next one, and pushing is quicker than extending. */
#define REACH(vec, index, zero, err)                                                                                   \
    ((index) == (vec)->count ? pk_vec_push(vec, zero, err) : pk_vec_extend(vec, (size_t)(index) + 1, err))

static bool add_share(struct pk_measure *column, struct pk_share more, struct pk_error *err) {
    if (!REACH(&column->share_ids, more.sample, 0, err))
        return false;
    uint32_t *id = &column->share_ids.items[more.sample];
    if (!*id) {
        *id = (uint32_t)column->shares.count + 1;
        return pk_vec_push(&column->shares, more, err);
    }
    column->shares.items[*id - 1].weight += more.weight;
    pk_noise_add(&column->shares.items[*id - 1].noise, more.noise);
    return true;
}

bool pk_run_add(struct pk_run *run, uint32_t sample, uint32_t measure, pk_weight weight, struct pk_noise noise,
                struct pk_error *err) {
    struct pk_measure *column = &run->measures.items[measure];
    if (pk_weight_abs(weight) > PK_WEIGHT_MAX - column->magnitude)
        return pk_fail(err, PK_E_LIMIT, "the sum of '%s' would overflow 64 bits", pk_run_text(run, column->name));
    if (weight) {
        if (!REACH(&column->weights, sample, 0, err))
            return false;
        column->magnitude += pk_weight_abs(weight);
        column->weights.items[sample] += weight;
    }
    if (noise.observations || noise.variance > 0) {
        if (!REACH(&column->noise, sample, PK_NO_NOISE, err))
            return false;
        pk_noise_add(&column->noise.items[sample], noise);
    }
    return !run->keeps_shares || !(weight || noise.observations) ||
           add_share(column, (struct pk_share){weight, noise, sample}, err);
}
