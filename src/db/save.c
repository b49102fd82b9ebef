/* Writing a run, and removing one. */
#include "db/sql.h"

#include "base/task.h"
#include "model/totals.h"

enum { ARRAYS = 3, MOST_COLUMNS = 7, NODES_WORTH_A_THREAD = 20000 };

struct waiting_row {
    const char *sql;
    struct pk_value values[MOST_COLUMNS];
    size_t count;
};

struct writer {
    struct pk_store *store; /* NULL for a writer on another thread, whose rows wait */
    PK_VEC(struct waiting_row) waiting;
    struct pk_arena waiting_bytes;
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

static bool insert(struct writer *writer, const char *sql, struct pk_values values, struct pk_error *err) {
    if (writer->store)
        return pk_sql_run(writer->store, sql, values, err);
    struct waiting_row row = {.sql = sql, .count = values.count};
    for (size_t i = 0; i < values.count; i++) {
        row.values[i] = values.items[i];
        struct pk_text *bytes = &row.values[i].bytes;
        if (bytes->at && !(bytes->at = pk_arena_copy(&writer->waiting_bytes, bytes->at, bytes->length)))
            return pk_fail_memory(err);
    }
    return pk_vec_push(&writer->waiting, row, err);
}

static void writer_fini(struct writer *writer) {
    for (size_t i = 0; i < ARRAYS; i++)
        pk_out_fini(&writer->arrays[i]);
    pk_vec_free(&writer->waiting);
    pk_arena_fini(&writer->waiting_bytes);
}

static bool write_block(struct writer *writer, const char *sql, const struct pk_value *values, size_t count,
                        struct pk_error *err) {
    for (size_t i = 0; i < ARRAYS; i++) {
        if (!pk_out_flush(&writer->arrays[i], err))
            return false;
        pk_out_clear(&writer->arrays[i]);
    }
    return insert(writer, sql, (struct pk_values){values, count}, err);
}

static bool write_profiles(struct writer *writer, struct pk_error *err) {
    const struct pk_run *run = writer->run;
    bool ok = true;
    for (size_t i = 0; ok && i < run->profiles.count; i++) {
        const struct pk_profile *profile = &run->profiles.items[i];
        ok = pk_sql_run(writer->store, "INSERT INTO pk_profiles VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        PK_VALUES(writer->id, PK_INT(i), text_of(writer, profile->source),
                                  text_of(writer, profile->format), PK_INT(profile->measures),
                                  text_of(writer, profile->command), PK_INT(profile->start_ns),
                                  PK_INT(profile->duration_ns), PK_STRING(pk_ending_names[profile->ending])),
                        err);
    }
    for (size_t i = 0; ok && i < run->notes.count; i++) {
        struct pk_note note = run->notes.items[i];
        ok = pk_sql_run(writer->store, "INSERT INTO pk_notes VALUES (?, ?, ?, ?, ?)",
                        PK_VALUES(writer->id, PK_INT(i), PK_INT(note.profile), text_of(writer, note.concerns),
                                  text_of(writer, note.text)),
                        err);
    }
    for (size_t i = 0; ok && i < run->properties.count; i++) {
        struct pk_property property = run->properties.items[i];
        ok = pk_sql_run(writer->store, "INSERT INTO pk_properties VALUES (?, ?, ?, ?, ?)",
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
        ok = pk_sql_run(writer->store, "INSERT INTO pk_strings VALUES (?, ?)",
                        PK_VALUES(PK_KEY(writer->id.whole, 0, i), text_of(writer, i)), err);
    for (size_t i = 1; ok && i < run->frames.count; i++) {
        const struct pk_frame *frame = &run->frames.items[i];
        ok = pk_sql_run(writer->store, "INSERT INTO pk_frames VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                        PK_VALUES(PK_KEY(writer->id.whole, 0, i), PK_INT(frame->function), PK_INT(frame->file),
                                  PK_INT(frame->line), PK_INT(frame->inlined), PK_INT(frame->module),
                                  PK_INT(frame->build_id), PK_INT(frame->offset)),
                        err);
    }
    for (size_t i = 1; ok && i < run->label_sets.count; i++) {
        for (size_t j = 0; ok && j < run->label_sets.items[i].count; j++) {
            const struct pk_label *label = &run->label_sets.items[i].items[j];
            ok = pk_sql_run(writer->store, "INSERT INTO pk_labels VALUES (?, ?, ?, ?, ?, ?, ?)",
                            PK_VALUES(writer->id, PK_INT(i), PK_INT(j), PK_INT(label->key), PK_INT(label->text),
                                      label->is_number ? PK_INT(label->number) : PK_NULL, PK_INT(label->unit)),
                            err);
        }
    }
    return ok;
}

static bool write_nodes(struct writer *writer, struct pk_error *err) {
    const struct pk_tree *stacks = &writer->run->stacks;
    for (size_t i = 0; i < stacks->nodes.count; i++) {
        pk_out_uint(next_element(writer, 0), i - stacks->nodes.items[i].parent);
        pk_out_uint(next_element(writer, 1), stacks->nodes.items[i].key);
        if (!ends_block(i, stacks->nodes.count))
            continue;
        struct pk_value row[] = {PK_KEY(writer->id.whole, 0, i / PK_BLOCK_ITEMS), close_array(writer, 0),
                                 close_array(writer, 1)};
        if (!write_block(writer, "INSERT INTO pk_node_blocks VALUES (?, ?, ?)", row, PK_COUNT(row), err))
            return false;
    }
    return true;
}

static bool write_samples(struct writer *writer, struct pk_error *err) {
    const struct pk_run *run = writer->run;
    for (size_t i = 0; i < run->samples.count; i++) {
        pk_out_uint(next_element(writer, 0), run->samples.items[i].profile);
        pk_out_uint(next_element(writer, 1), run->samples.items[i].stack);
        pk_out_uint(next_element(writer, 2), run->samples.items[i].labels);
        if (!ends_block(i, run->samples.count))
            continue;
        struct pk_value row[] = {PK_KEY(writer->id.whole, 0, i / PK_BLOCK_ITEMS), close_array(writer, 0),
                                 close_array(writer, 1), close_array(writer, 2)};
        if (!write_block(writer, "INSERT INTO pk_sample_blocks VALUES (?, ?, ?, ?)", row, PK_COUNT(row), err))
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
        if (any && !write_block(writer, "INSERT INTO pk_weight_blocks VALUES (?, ?, ?)", row, PK_COUNT(row), err))
            return false;
        pk_out_clear(&writer->arrays[0]);
        pk_out_clear(noise_bytes);
        any = false;
    }
    return true;
}

/* One measure's self and cumulative weight per function, by the id of its name. 0 stands for the empty stack. */
struct totals {
    uint32_t *outermost;
    pk_weight *nodes, *self, *cum;
    pk_weight all;
    uint64_t observations;
};

static void add_up(const struct pk_run *run, uint32_t index, struct pk_scope scope, struct totals *totals) {
    const struct pk_measure *measure = &run->measures.items[index];
    memset(totals->nodes, 0, run->stacks.nodes.count * sizeof(pk_weight));
    memset(totals->self, 0, pk_strtab_size(&run->strings) * sizeof(pk_weight));
    memset(totals->cum, 0, pk_strtab_size(&run->strings) * sizeof(pk_weight));
    totals->observations = 0;
    for (size_t i = 0; i < run->samples.count; i++) {
        struct pk_sample sample = run->samples.items[i];
        if (!pk_scope_has(scope, sample))
            continue;
        totals->nodes[sample.stack] += pk_measure_weight(measure, i);
        totals->self[pk_run_leaf(run, sample.stack)->function] += pk_measure_weight(measure, i);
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
        if (!write_block(writer, "INSERT INTO pk_function_blocks VALUES (?, ?, ?, ?)", row, PK_COUNT(row), err))
            return false;
        rows = 0;
    }
    const struct pk_measure *measure = &run->measures.items[index];
    return write_weights(writer, index, err) &&
           insert(writer, "INSERT INTO pk_measures VALUES (?, ?, ?, ?, ?, ?, ?)",
                  PK_VALUES(writer->id, PK_INT(index), text_of(writer, measure->name), text_of(writer, measure->unit),
                            PK_STRING(pk_accuracy_names[measure->accuracy]), pk_value_of_weight(totals->all),
                            PK_INT(totals->observations)),
                  err);
}

static bool write_measures(void *context, struct pk_error *err) {
    struct writer *writer = context;
    const struct pk_run *run = writer->run;
    uint32_t names = pk_strtab_size(&run->strings), *functions = NULL;
    struct totals totals = {0};
    bool ok = pk_array_new(functions, run->frames.count, err);
    for (size_t i = 0; ok && i < run->frames.count; i++)
        functions[i] = run->frames.items[i].function;
    ok = ok && pk_tree_outermost(&run->stacks, functions, names, &totals.outermost, err) &&
         pk_array_new(totals.nodes, run->stacks.nodes.count, err) && pk_array_new(totals.self, names, err) &&
         pk_array_new(totals.cum, names, err);
    for (uint32_t i = 0; ok && i < run->measures.count; i++)
        ok = write_measure(writer, i, &totals, err);
    free(functions);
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
        if (!write_block(writer, "INSERT INTO pk_chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row, PK_COUNT(row), err))
            return false;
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
    struct writer writer = {.store = store, .run = run};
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
              write_samples(&writer, err) && write_new_chunks(&writer, err);
    ok = pk_task_finish(&task, ok, err);
    for (size_t i = 0; ok && i < measures.waiting.count; i++) {
        const struct waiting_row *row = &measures.waiting.items[i];
        ok = insert(&writer, row->sql, (struct pk_values){row->values, row->count}, err);
    }
    writer_fini(&writer);
    writer_fini(&measures);
    return ok;
}
