/* Writing a run, and removing one. */
#include "db/inserts.h"

#include "base/task.h"
#include "model/totals.h"

enum { ARRAYS = 3, NODES_WORTH_A_THREAD = 20000 };

static const struct pk_insert into_strings = PK_INSERT("pk_strings", "(?, ?)");
static const struct pk_insert into_frames = PK_INSERT("pk_frames", "(?, ?, ?, ?, ?, ?, ?, ?)");
static const struct pk_insert into_labels = PK_INSERT("pk_labels", "(?, ?, ?, ?, ?, ?, ?)");
static const struct pk_insert into_nodes = PK_INSERT("pk_node_blocks", "(?, ?, ?)");
static const struct pk_insert into_samples = PK_INSERT("pk_sample_blocks", "(?, ?, ?, ?)");
static const struct pk_insert into_weights = PK_INSERT("pk_weight_blocks", "(?, ?, ?)");
static const struct pk_insert into_functions = PK_INSERT("pk_function_blocks", "(?, ?, ?, ?)");
static const struct pk_insert into_measures = PK_INSERT("pk_measures", "(?, ?, ?, ?, ?, ?, ?)");

struct writer {
    struct pk_inserts rows; /* without a store for a writer on another thread */
    struct pk_run *run;
    struct pk_value id;
    struct pk_out arrays[ARRAYS]; /* the columns of the block being written */
};

static struct pk_value text_of(const struct writer *writer, pk_string_id id) {
    return PK_TEXT(pk_strtab_text(&writer->run->strings, id));
}

static struct pk_out *next_element(struct writer *writer, size_t column) {
    struct pk_out *array = &writer->arrays[column];
    pk_out_char(array, array->bytes.count ? ',' : '[');
    return array;
}

static struct pk_value close_array(struct writer *writer, size_t column) {
    pk_out_char(&writer->arrays[column], ']');
    return PK_TEXT(pk_out_text(&writer->arrays[column]));
}

static bool ends_block(size_t index, size_t count) {
    return index % PK_BLOCK_ITEMS == PK_BLOCK_ITEMS - 1 || index == count - 1;
}

static void writer_fini(struct writer *writer) {
    for (size_t i = 0; i < ARRAYS; i++)
        pk_out_fini(&writer->arrays[i]);
    pk_inserts_fini(&writer->rows);
}

static bool write_block(struct writer *writer, const struct pk_insert *insert, const struct pk_value *values,
                        size_t count, struct pk_error *err) {
    for (size_t i = 0; i < ARRAYS; i++) {
        if (!pk_out_flush(&writer->arrays[i], err))
            return false;
        pk_out_clear(&writer->arrays[i]);
    }
    return pk_inserts_add(&writer->rows, insert, (struct pk_values){values, count}, err);
}

static bool write_profiles(struct writer *writer, struct pk_error *err) {
    const struct pk_run *run = writer->run;
    bool ok = true;
    for (size_t i = 0; ok && i < run->profiles.count; i++) {
        const struct pk_profile *profile = &run->profiles.items[i];
        ok = pk_sql_run(writer->rows.store, "INSERT INTO pk_profiles VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        PK_VALUES(writer->id, PK_INT(i), text_of(writer, profile->source),
                                  text_of(writer, profile->format), PK_INT(profile->measures),
                                  text_of(writer, profile->command), PK_INT(profile->start_ns),
                                  PK_INT(profile->duration_ns), PK_STRING(pk_ending_names[profile->ending])),
                        err);
    }
    for (size_t i = 0; ok && i < run->notes.count; i++) {
        struct pk_note note = run->notes.items[i];
        struct pk_out sentence = {0};
        pk_run_word_note(run, &note, &sentence);
        ok = pk_sql_run(writer->rows.store, "INSERT INTO pk_notes VALUES (?, ?, ?, ?, ?)",
                        PK_VALUES(writer->id, PK_INT(i), PK_INT(note.profile), text_of(writer, note.concerns),
                                  PK_TEXT(pk_out_text(&sentence))),
                        err) &&
             pk_out_flush(&sentence, err);
        pk_out_fini(&sentence);
    }
    for (size_t i = 0; ok && i < run->properties.count; i++) {
        struct pk_property property = run->properties.items[i];
        ok = pk_sql_run(writer->rows.store, "INSERT INTO pk_properties VALUES (?, ?, ?, ?, ?)",
                        PK_VALUES(writer->id, PK_INT(i), PK_INT(property.profile), text_of(writer, property.key),
                                  PK_INT(property.value)),
                        err);
    }
    return ok;
}

static bool write_dictionaries(struct writer *writer, struct pk_error *err) {
    const struct pk_run *run = writer->run;
    bool ok = true;
    for (uint32_t i = 1; ok && i < pk_strtab_size(&run->strings); i++)
        ok = pk_inserts_add(&writer->rows, &into_strings, PK_VALUES(PK_KEY(writer->id.whole, 0, i), text_of(writer, i)),
                            err);
    for (size_t i = 1; ok && i < run->frames.count; i++) {
        const struct pk_frame *frame = &run->frames.items[i];
        ok = pk_inserts_add(&writer->rows, &into_frames,
                            PK_VALUES(PK_KEY(writer->id.whole, 0, i), PK_INT(frame->function), PK_INT(frame->file),
                                      PK_INT(frame->line), PK_INT(frame->inlined), PK_INT(frame->module),
                                      PK_INT(frame->build_id), PK_INT(frame->offset)),
                            err);
    }
    for (size_t i = 1; ok && i < run->label_sets.count; i++) {
        for (size_t j = 0; ok && j < run->label_sets.items[i].count; j++) {
            const struct pk_label *label = &run->label_sets.items[i].items[j];
            ok = pk_inserts_add(&writer->rows, &into_labels,
                                PK_VALUES(writer->id, PK_INT(i), PK_INT(j), PK_INT(label->key), PK_INT(label->text),
                                          label->is_number ? PK_INT(label->number) : PK_NULL, PK_INT(label->unit)),
                                err);
        }
    }
    return ok;
}

static size_t block_length(size_t first, size_t count) {
    return count - first < PK_BLOCK_ITEMS ? count - first : PK_BLOCK_ITEMS;
}

static struct pk_value whole_array(struct writer *writer, size_t column, const uint32_t *ids, size_t count) {
    pk_out_list(next_element(writer, column), ids, count);
    return close_array(writer, column);
}

static bool write_nodes(struct writer *writer, struct pk_error *err) {
    const struct pk_tree *stacks = &writer->run->stacks;
    for (size_t first = 0; first < stacks->nodes.count; first += PK_BLOCK_ITEMS) {
        uint32_t rises[PK_BLOCK_ITEMS], frames[PK_BLOCK_ITEMS];
        size_t count = block_length(first, stacks->nodes.count);
        for (size_t i = 0; i < count; i++) {
            rises[i] = (uint32_t)(first + i) - stacks->nodes.items[first + i].parent;
            frames[i] = stacks->nodes.items[first + i].key;
        }
        struct pk_value row[] = {PK_KEY(writer->id.whole, 0, first / PK_BLOCK_ITEMS),
                                 whole_array(writer, 0, rises, count), whole_array(writer, 1, frames, count)};
        if (!write_block(writer, &into_nodes, row, PK_COUNT(row), err))
            return false;
    }
    return true;
}

static bool write_samples(struct writer *writer, struct pk_error *err) {
    const struct pk_run *run = writer->run;
    for (size_t first = 0; first < run->samples.count; first += PK_BLOCK_ITEMS) {
        uint32_t profiles[PK_BLOCK_ITEMS], stacks[PK_BLOCK_ITEMS], labels[PK_BLOCK_ITEMS];
        size_t count = block_length(first, run->samples.count);
        for (size_t i = 0; i < count; i++) {
            profiles[i] = run->samples.items[first + i].profile;
            stacks[i] = run->samples.items[first + i].stack;
            labels[i] = run->samples.items[first + i].labels;
        }
        struct pk_value row[] = {PK_KEY(writer->id.whole, 0, first / PK_BLOCK_ITEMS),
                                 whole_array(writer, 0, profiles, count), whole_array(writer, 1, stacks, count),
                                 whole_array(writer, 2, labels, count)};
        if (!write_block(writer, &into_samples, row, PK_COUNT(row), err))
            return false;
    }
    return true;
}

static void write_noise(struct pk_out *out, pk_weight weight, struct pk_noise noise) {
    unsigned form = noise.variance > 0 ? PK_VARIANCE_FOLLOWS : PK_VARIANCE_ZERO;
    if (form && noise.variance == pk_noise_of_ticks(noise.observations, weight).variance)
        form = PK_VARIANCE_OF_TICKS;
    pk_out_varint(out, noise.observations * PK_VARIANCE_FORMS + form);
    if (form == PK_VARIANCE_FOLLOWS)
        pk_out_f64(out, noise.variance);
}

static bool write_weights(struct writer *writer, uint32_t index, struct pk_error *err) {
    const struct pk_measure *measure = &writer->run->measures.items[index];
    size_t count = measure->weights.count > measure->noise.count ? measure->weights.count : measure->noise.count;
    struct pk_out *noise_bytes = &writer->arrays[1];
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        pk_weight weight = pk_measure_weight(measure, i);
        struct pk_noise noise = pk_measure_noise(measure, i);
        any |= weight || noise.observations || noise.variance > 0;
        pk_weight_write(next_element(writer, 0), weight);
        if (measure->noise.count)
            write_noise(noise_bytes, weight, noise);
        if (!ends_block(i, count))
            continue;
        struct pk_value row[] = {PK_KEY(writer->id.whole, index, i / PK_BLOCK_ITEMS), close_array(writer, 0),
                                 PK_BLOB(pk_out_text(noise_bytes))};
        if (any && !write_block(writer, &into_weights, row, PK_COUNT(row), err))
            return false;
        pk_out_clear(&writer->arrays[0]);
        pk_out_clear(noise_bytes);
        any = false;
    }
    return true;
}

/* One measure's self and cumulative weight per function, by the id of its name. 0 stands for the empty stack. */
struct totals {
    uint32_t *functions, *outermost; /* by frame, and by node */
    pk_weight *nodes, *self, *cum;
    pk_weight all;
    uint64_t observations;
};

static void add_up(const struct pk_run *run, uint32_t index, struct pk_scope scope, struct totals *totals) {
    const struct pk_measure *measure = &run->measures.items[index];
    if (index) /* the first finds it empty */
        memset(totals->nodes, 0, run->stacks.nodes.count * sizeof(pk_weight));
    memset(totals->self, 0, pk_strtab_size(&run->strings) * sizeof(pk_weight));
    memset(totals->cum, 0, pk_strtab_size(&run->strings) * sizeof(pk_weight));
    totals->observations = 0;
    for (size_t i = 0; i < run->samples.count; i++) {
        struct pk_sample sample = run->samples.items[i];
        if (!pk_scope_has(scope, sample))
            continue;
        totals->nodes[sample.stack] += pk_measure_weight(measure, i);
        totals->self[totals->functions[run->stacks.nodes.items[sample.stack].key]] += pk_measure_weight(measure, i);
        totals->observations += pk_measure_noise(measure, i).observations;
    }
    pk_sum_cumulative(&run->stacks, totals->outermost, totals->nodes, totals->cum);
    totals->cum[0] = totals->self[0];
    totals->all = totals->nodes[0] / scope.divisor;
}

static bool write_measure(struct writer *writer, uint32_t index, struct totals *totals, struct pk_error *err) {
    const struct pk_run *run = writer->run;
    struct pk_scope scope = pk_run_scope(run, index);
    add_up(run, index, scope, totals);
    uint32_t names = pk_strtab_size(&run->strings);
    for (uint32_t name = 0, rows = 0, block = 0; name < names; name++) {
        if (totals->self[name] || totals->cum[name]) {
            pk_out_uint(next_element(writer, 0), name);
            pk_weight_write(next_element(writer, 1), totals->self[name] / scope.divisor);
            pk_weight_write(next_element(writer, 2), totals->cum[name] / scope.divisor);
            rows++;
        }
        if (rows < (name + 1 < names ? PK_BLOCK_ITEMS : 1))
            continue;
        struct pk_value row[] = {PK_KEY(writer->id.whole, index, block++), close_array(writer, 0),
                                 close_array(writer, 1), close_array(writer, 2)};
        if (!write_block(writer, &into_functions, row, PK_COUNT(row), err))
            return false;
        rows = 0;
    }
    const struct pk_measure *measure = &run->measures.items[index];
    return write_weights(writer, index, err) &&
           pk_inserts_add(&writer->rows, &into_measures,
                          PK_VALUES(writer->id, PK_INT(index), text_of(writer, measure->name),
                                    text_of(writer, measure->unit), PK_STRING(pk_accuracy_names[measure->accuracy]),
                                    pk_value_of_weight(totals->all), PK_INT(totals->observations)),
                          err);
}

static bool write_measures(void *context, struct pk_error *err) {
    struct writer *writer = context;
    const struct pk_run *run = writer->run;
    uint32_t names = pk_strtab_size(&run->strings);
    struct totals totals = {0};
    bool ok = pk_array_new(totals.functions, run->frames.count, err);
    for (size_t i = 0; ok && i < run->frames.count; i++)
        totals.functions[i] = run->frames.items[i].function;
    ok = ok && pk_tree_outermost(&run->stacks, totals.functions, names, &totals.outermost, err) &&
         pk_array_new(totals.nodes, run->stacks.nodes.count, err) && pk_array_new(totals.self, names, err) &&
         pk_array_new(totals.cum, names, err);
    for (uint32_t i = 0; ok && i < run->measures.count; i++)
        ok = write_measure(writer, i, &totals, err);
    free(totals.functions);
    free(totals.outermost);
    free(totals.nodes);
    free(totals.self);
    free(totals.cum);
    return ok;
}

static bool write_new_chunks(struct writer *writer, struct pk_error *err) {
    for (size_t i = 0; i < writer->run->chunks.count; i++) {
        const struct pk_chunk *chunk = &writer->run->chunks.items[i];
        if (chunk->stored)
            continue;
        if (!pk_run_read_chunk(writer->run, chunk, &writer->arrays[0], err))
            return false;
        struct pk_value row[] = {writer->id,
                                 PK_INT(chunk->profile),
                                 PK_INT(chunk->kind),
                                 PK_INT(chunk->start_ns),
                                 PK_INT(chunk->end_ns),
                                 PK_INT(chunk->bytes),
                                 PK_BLOB(pk_out_text(&writer->arrays[0]))};
        if (!pk_out_flush(&writer->arrays[0], err) ||
            !pk_sql_run(writer->rows.store, "INSERT INTO pk_chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                        ((struct pk_values){row, PK_COUNT(row)}), err))
            return false;
        pk_out_clear(&writer->arrays[0]);
    }
    return true;
}

static bool delete_all_but_chunks(struct pk_store *store, int64_t id, struct pk_error *err) {
    static const char *const statements[] = {
        "DELETE FROM pk_runs WHERE id = ?",        "DELETE FROM pk_profiles WHERE run = ?",
        "DELETE FROM pk_measures WHERE run = ?",   "DELETE FROM pk_notes WHERE run = ?",
        "DELETE FROM pk_properties WHERE run = ?", "DELETE FROM pk_strings" PK_OF_RUN,
        "DELETE FROM pk_frames" PK_OF_RUN,         "DELETE FROM pk_labels WHERE run = ?",
        "DELETE FROM pk_node_blocks" PK_OF_RUN,    "DELETE FROM pk_sample_blocks" PK_OF_RUN,
        "DELETE FROM pk_weight_blocks" PK_OF_RUN,  "DELETE FROM pk_function_blocks" PK_OF_RUN,
    };
    store->freed_pages = true;
    for (size_t i = 0; i < PK_COUNT(statements); i++)
        if (!pk_sql_run(store, statements[i], PK_VALUES(PK_INT(id)), err))
            return false;
    return true;
}

bool pk_store_remove(struct pk_store *store, int64_t id, struct pk_error *err) {
    return delete_all_but_chunks(store, id, err) &&
           pk_sql_run(store, "DELETE FROM pk_chunks WHERE run = ?", PK_VALUES(PK_INT(id)), err);
}

bool pk_store_save(struct pk_store *store, int64_t id, struct pk_run *run, struct pk_error *err) {
    struct writer writer = {.rows.store = store, .run = run};
    for (uint32_t i = 0; i < run->measures.count; i++)
        if (!pk_run_read_measure(run, i, err))
            return false;
    if ((id && !delete_all_but_chunks(store, id, err)) ||
        !pk_sql_run(store,
                    "INSERT INTO pk_runs VALUES (?, ?, ?, ?, (SELECT coalesce(max(sequence), 0) + 1 FROM pk_runs), "
                    "strftime('%Y-%m-%dT%H:%M:%SZ', 'now'))",
                    PK_VALUES(id ? PK_INT(id) : PK_NULL, text_of(&writer, run->name),
                              PK_STRING(pk_run_kind_names[run->kind]), text_of(&writer, run->default_measure)),
                    err))
        return false;
    writer.id = PK_INT(sqlite3_last_insert_rowid(store->db));
    struct writer measures = {.run = run, .id = writer.id};
    struct pk_task task = {.work = write_measures, .context = &measures};
    pk_task_start(&task, run->stacks.nodes.count + run->samples.count >= NODES_WORTH_A_THREAD);
    bool ok = write_profiles(&writer, err) && write_dictionaries(&writer, err) && write_nodes(&writer, err) &&
              write_samples(&writer, err) && pk_inserts_send(&writer.rows, store, err) &&
              write_new_chunks(&writer, err);
    ok = pk_task_finish(&task, ok, err) && pk_inserts_send(&measures.rows, store, err);
    writer_fini(&writer);
    writer_fini(&measures);
    return ok;
}
