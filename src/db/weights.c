#include "db/weights.h"

#include "db/totals.h"
#include "model/totals.h"

static const struct pk_insert into_weights = PK_INSERT("pk_weight_blocks", "(?, ?, ?)");
static const struct pk_insert into_functions = PK_INSERT("pk_function_blocks", "(?, ?, ?, ?)");
static const struct pk_insert into_totals = PK_INSERT("pk_totals", "(?, ?, ?, ?, ?, ?, ?)");
static const struct pk_insert into_measures = PK_INSERT("pk_measures", "(?, ?, ?, ?, ?, ?, ?, ?)");

/* One measure's sums. A function is the id of its name, and 0 stands for the empty stack. */
struct sums {
    struct pk_writer *writer;
    uint32_t measure;
    struct pk_scope scope;
    uint32_t *functions, *outermost; /* by frame, and by node */
    pk_weight *nodes, *self, *cum;
    uint32_t names;
};

static bool is_append(const struct pk_writer *writer) {
    return writer->stored.profiles > 0;
}

static bool is_empty(pk_weight weight, struct pk_noise noise) {
    return !weight && !noise.observations && !(noise.variance > 0);
}

static size_t weighed_samples(const struct pk_measure *measure) {
    return measure->weights.count > measure->noise.count ? measure->weights.count : measure->noise.count;
}

static bool add_stored_weights(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_weight_block *block = context, stored;
    if (!pk_block_weights(row, 0, &stored, err))
        return false;
    for (; block->count < stored.count; block->count++) {
        block->weights[block->count] = 0;
        block->noise[block->count] = PK_NO_NOISE;
    }
    for (size_t i = 0; i < stored.count; i++) {
        block->weights[i] += stored.weights[i];
        if (stored.has_noise)
            pk_noise_add(&block->noise[i], stored.noise[i]);
    }
    block->has_noise |= stored.has_noise;
    return true;
}

static bool write_weight_block(struct pk_writer *writer, struct pk_value key, struct pk_weight_block *block,
                               struct pk_error *err) {
    if (is_append(writer) &&
        !pk_sql_each(writer->rows.store, "SELECT weights, noise FROM pk_weight_blocks WHERE key = ?", PK_VALUES(key),
                     add_stored_weights, block, err))
        return false;
    for (size_t i = 0; i < block->count; i++) {
        pk_weight_write(pk_writer_element(writer, 0), block->weights[i]);
        if (block->has_noise)
            pk_block_write_noise(&writer->arrays[1], block->weights[i], block->noise[i]);
    }
    struct pk_value row[] = {key, pk_writer_array(writer, 0), PK_BLOB(pk_out_text(&writer->arrays[1]))};
    return pk_writer_put(writer, &into_weights, row, PK_COUNT(row), err);
}

static bool write_weights(struct pk_writer *writer, uint32_t index, struct pk_error *err) {
    const struct pk_measure *measure = &writer->run->measures.items[index];
    struct pk_weight_block block;
    for (size_t first = 0, count = weighed_samples(measure); first < count; first += PK_BLOCK_ITEMS) {
        block.count = pk_block_length(first, count);
        block.has_noise = measure->noise.count > 0;
        bool any = false;
        for (size_t i = 0; i < block.count; i++) {
            block.weights[i] = pk_measure_weight(measure, first + i);
            block.noise[i] = pk_measure_noise(measure, first + i);
            any |= !is_empty(block.weights[i], block.noise[i]);
        }
        size_t id = (writer->stored.samples_left_out + first) / PK_BLOCK_ITEMS;
        if (any && !write_weight_block(writer, PK_KEY(writer->id, index, id), &block, err))
            return false;
    }
    return true;
}

/* `added` is by profile. */
static void add_up(struct sums *sums, struct pk_total *added) {
    const struct pk_run *run = sums->writer->run;
    const struct pk_measure *measure = &run->measures.items[sums->measure];
    if (sums->measure) /* the first finds it empty */
        memset(sums->nodes, 0, run->stacks.nodes.count * sizeof(pk_weight));
    memset(sums->self, 0, sums->names * sizeof(pk_weight));
    memset(sums->cum, 0, sums->names * sizeof(pk_weight));
    for (size_t i = 0, count = weighed_samples(measure); i < count; i++) {
        struct pk_sample sample = run->samples.items[i];
        pk_weight weight = pk_measure_weight(measure, i);
        added[sample.profile].weight += weight;
        added[sample.profile].magnitude += pk_weight_abs(weight);
        pk_noise_add(&added[sample.profile].noise, pk_measure_noise(measure, i));
        if (!pk_scope_has(sums->scope, sample))
            continue;
        sums->nodes[sample.stack] += weight;
        sums->self[sums->functions[run->stacks.nodes.items[sample.stack].key]] += weight;
    }
    pk_sum_cumulative(&run->stacks, sums->outermost, sums->nodes, sums->cum);
    sums->cum[0] = sums->self[0];
}

static bool add_stored_functions(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct sums *sums = context;
    struct pk_weight_block names, self, cum;
    bool ok = pk_block_numbers(row, 0, &names, err) && pk_block_numbers(row, 1, &self, err) &&
              pk_block_numbers(row, 2, &cum, err) &&
              pk_expect(names.count == self.count && names.count == cum.count, "functions", err);
    for (size_t i = 0; ok && i < names.count; i++) {
        int64_t name = pk_weight_round(names.weights[i]);
        if ((ok = pk_expect(name >= 0 && name < sums->names, "functions", err))) {
            sums->self[name] += self.weights[i];
            sums->cum[name] += cum.weights[i];
        }
    }
    return ok;
}

static bool write_function_block(struct sums *sums, size_t first, struct pk_error *err) {
    struct pk_writer *writer = sums->writer;
    struct pk_value key = PK_KEY(writer->id, sums->measure, first / PK_BLOCK_ITEMS);
    size_t name = first, end = first + pk_block_length(first, sums->names);
    while (name < end && !sums->self[name] && !sums->cum[name])
        name++;
    if (name == end)
        return true;
    if (is_append(writer) &&
        !pk_sql_each(writer->rows.store, "SELECT functions, self, cum FROM pk_function_blocks WHERE key = ?",
                     PK_VALUES(key), add_stored_functions, sums, err))
        return false;
    for (name = first; name < end; name++) {
        if (sums->self[name] || sums->cum[name]) {
            pk_out_uint(pk_writer_element(writer, 0), name);
            pk_weight_write(pk_writer_element(writer, 1), sums->self[name]);
            pk_weight_write(pk_writer_element(writer, 2), sums->cum[name]);
        }
    }
    struct pk_value row[] = {key, pk_writer_array(writer, 0), pk_writer_array(writer, 1), pk_writer_array(writer, 2)};
    return pk_writer_put(writer, &into_functions, row, PK_COUNT(row), err);
}

static bool write_functions(struct sums *sums, struct pk_error *err) {
    struct pk_writer *writer = sums->writer;
    bool has_new_last = is_append(writer) && sums->scope.one_profile && sums->scope.profile >= writer->stored.profiles;
    bool ok = !has_new_last || pk_sql_run(writer->rows.store, "DELETE FROM pk_function_blocks" PK_OF_MEASURE,
                                          PK_VALUES(PK_INT(writer->id), PK_INT(sums->measure)), err);
    for (size_t first = 0; ok && first < sums->names; first += PK_BLOCK_ITEMS)
        ok = write_function_block(sums, first, err);
    return ok;
}

static void add_total(struct pk_total *sum, struct pk_total total) {
    sum->weight += total.weight;
    sum->magnitude += total.magnitude;
    pk_noise_add(&sum->noise, total.noise);
}

static bool write_total(struct sums *sums, uint32_t profile, struct pk_total total, struct pk_error *err) {
    struct pk_writer *writer = sums->writer;
    pk_weight_write(&writer->arrays[0], total.weight);
    pk_weight_write(&writer->arrays[1], total.magnitude);
    struct pk_value row[] = {PK_INT(writer->id),
                             PK_INT(sums->measure),
                             PK_INT(profile),
                             PK_TEXT(pk_out_text(&writer->arrays[0])),
                             PK_TEXT(pk_out_text(&writer->arrays[1])),
                             PK_INT(total.noise.observations),
                             PK_REAL(total.noise.variance)};
    return pk_writer_put(writer, &into_totals, row, PK_COUNT(row), err);
}

static bool write_totals(struct sums *sums, const struct pk_total *added, struct pk_error *err) {
    struct pk_writer *writer = sums->writer;
    const struct pk_run *run = writer->run;
    struct pk_total *totals, all = {0};
    bool ok = is_append(writer)
                  ? pk_totals_read(writer->rows.store, writer->id, sums->measure, run->profiles.count, &totals, err)
                  : pk_array_new(totals, run->profiles.count, err);
    for (uint32_t i = 0; ok && i < run->profiles.count; i++) {
        add_total(&totals[i], added[i]);
        if (pk_scope_has(sums->scope, (struct pk_sample){.profile = i}))
            add_total(&all, totals[i]);
        ok = is_empty(added[i].magnitude, added[i].noise) || write_total(sums, i, totals[i], err);
    }
    free(totals);
    const struct pk_measure *measure = &run->measures.items[sums->measure];
    struct pk_value row[] = {PK_INT(writer->id),
                             PK_INT(sums->measure),
                             pk_writer_text(writer, measure->name),
                             pk_writer_text(writer, measure->unit),
                             PK_STRING(pk_accuracy_names[measure->accuracy]),
                             pk_value_of_weight(all.weight / sums->scope.divisor),
                             PK_INT(all.noise.observations),
                             PK_INT(sums->scope.divisor)};
    return ok && pk_writer_put(writer, &into_measures, row, PK_COUNT(row), err);
}

static bool write_measure(struct sums *sums, struct pk_error *err) {
    struct pk_total *added;
    if (!pk_array_new(added, sums->writer->run->profiles.count, err))
        return false;
    sums->scope = pk_run_scope(sums->writer->run, sums->measure);
    add_up(sums, added);
    bool ok =
        write_functions(sums, err) && write_weights(sums->writer, sums->measure, err) && write_totals(sums, added, err);
    free(added);
    return ok;
}

bool pk_weights_write(void *writer, struct pk_error *err) {
    struct sums sums = {.writer = writer};
    const struct pk_run *run = sums.writer->run;
    sums.names = pk_strtab_size(&run->strings);
    bool ok = pk_array_new(sums.functions, run->frames.count, err);
    for (size_t i = 0; ok && i < run->frames.count; i++)
        sums.functions[i] = run->frames.items[i].function;
    ok = ok && pk_tree_outermost(&run->stacks, sums.functions, sums.names, &sums.outermost, err) &&
         pk_array_new(sums.nodes, run->stacks.nodes.count, err) && pk_array_new(sums.self, sums.names, err) &&
         pk_array_new(sums.cum, sums.names, err);
    for (; ok && sums.measure < run->measures.count; sums.measure++)
        ok = write_measure(&sums, err);
    free(sums.functions);
    free(sums.outermost);
    free(sums.nodes);
    free(sums.self);
    free(sums.cum);
    return ok;
}
