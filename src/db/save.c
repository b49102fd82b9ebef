/* Writing a run or what has been added to one, and removing one. */
#include "db/store.h"

#include "base/task.h"
#include "db/weights.h"

enum { NODES_WORTH_A_THREAD = 20000 };

static const struct pk_insert into_strings = PK_INSERT("pk_strings", "(?, ?)");
static const struct pk_insert into_frames = PK_INSERT("pk_frames", "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
static const struct pk_insert into_labels = PK_INSERT("pk_labels", "(?, ?, ?, ?, ?, ?, ?)");
static const struct pk_insert into_nodes = PK_INSERT("pk_node_blocks", "(?, ?, ?)");
static const struct pk_insert into_samples = PK_INSERT("pk_sample_blocks", "(?, ?, ?, ?)");

#define NEXT_NOTE "(SELECT coalesce(max(id) + 1, 0) FROM pk_notes WHERE run = ?1)"
#define NEXT_WRITTEN "(SELECT coalesce(max(written), 0) + 1 FROM pk_runs)"

static bool write_note(struct pk_writer *writer, const struct pk_note *note, struct pk_error *err) {
    struct pk_out *sentence = &writer->arrays[0];
    pk_run_word_note(writer->run, note, sentence);
    struct pk_value text = PK_TEXT(pk_out_text(sentence));
    bool ok = pk_out_flush(sentence, err) &&
              pk_sql_run(writer->rows.store, "INSERT INTO pk_notes VALUES (?1, " NEXT_NOTE ", ?, ?, ?, ?, ?, ?, ?)",
                         PK_VALUES(PK_INT(writer->id), PK_INT(note->profile), pk_writer_text(writer, note->concerns),
                                   text, pk_writer_text(writer, note->kind), pk_writer_text(writer, note->text),
                                   pk_writer_text(writer, note->values), PK_INT(note->severity)),
                         err);
    pk_out_clear(sentence);
    return ok;
}

/* A resumed run has only its new notes and chunks. */
static bool write_profiles(struct pk_writer *writer, struct pk_error *err) {
    const struct pk_run *run = writer->run;
    bool ok = true;
    for (size_t i = writer->stored.profiles; ok && i < run->profiles.count; i++) {
        const struct pk_profile *profile = &run->profiles.items[i];
        ok = pk_sql_run(writer->rows.store, "INSERT INTO pk_profiles VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        PK_VALUES(PK_INT(writer->id), PK_INT(i), pk_writer_text(writer, profile->source),
                                  pk_writer_text(writer, profile->format), PK_INT(profile->measures),
                                  pk_writer_text(writer, profile->command), PK_INT(profile->start_ns),
                                  PK_INT(profile->duration_ns), PK_STRING(pk_ending_names[profile->ending])),
                        err);
    }
    for (size_t i = 0; ok && i < run->notes.count; i++)
        ok = write_note(writer, &run->notes.items[i], err);
    for (size_t i = writer->stored.properties; ok && i < run->properties.count; i++) {
        struct pk_property property = run->properties.items[i];
        ok = pk_sql_run(writer->rows.store, "INSERT INTO pk_properties VALUES (?, ?, ?, ?, ?)",
                        PK_VALUES(PK_INT(writer->id), PK_INT(i), PK_INT(property.profile),
                                  pk_writer_text(writer, property.key), PK_INT(property.value)),
                        err);
    }
    return ok;
}

/* Id 0 is never stored. */
static size_t first_new_id(size_t stored) {
    return stored ? stored : 1;
}

static bool write_dictionaries(struct pk_writer *writer, struct pk_error *err) {
    const struct pk_run *run = writer->run;
    bool ok = true;
    for (size_t i = first_new_id(writer->stored.strings); ok && i < pk_strtab_size(&run->strings); i++)
        ok = pk_inserts_add(&writer->rows, &into_strings,
                            PK_VALUES(PK_KEY(writer->id, 0, i), pk_writer_text(writer, (pk_string_id)i)), err);
    for (size_t i = first_new_id(writer->stored.frames); ok && i < run->frames.count; i++) {
        const struct pk_frame *frame = &run->frames.items[i];
        ok = pk_inserts_add(&writer->rows, &into_frames,
                            PK_VALUES(PK_KEY(writer->id, 0, i), PK_INT(frame->function), PK_INT(frame->file),
                                      PK_INT(frame->line), PK_INT(frame->inlined), PK_INT(frame->module),
                                      PK_INT(frame->build_id), PK_INT(frame->offset), PK_INT(frame->kind),
                                      PK_INT(frame->language)),
                            err);
    }
    for (size_t i = first_new_id(writer->stored.label_sets); ok && i < run->label_sets.count; i++) {
        for (size_t j = 0; ok && j < run->label_sets.items[i].count; j++) {
            const struct pk_label *label = &run->label_sets.items[i].items[j];
            ok = pk_inserts_add(&writer->rows, &into_labels,
                                PK_VALUES(PK_INT(writer->id), PK_INT(i), PK_INT(j), PK_INT(label->key),
                                          PK_INT(label->text), label->is_number ? PK_INT(label->number) : PK_NULL,
                                          PK_INT(label->unit)),
                                err);
        }
    }
    return ok;
}

static struct pk_value whole_array(struct pk_writer *writer, size_t column, const uint32_t *ids, size_t count) {
    pk_out_list(pk_writer_element(writer, column), ids, count);
    return pk_writer_array(writer, column);
}

/* The start of the first block that has to be written. */
static size_t first_changed(size_t stored, size_t count) {
    return stored == count ? count : stored / PK_BLOCK_ITEMS * PK_BLOCK_ITEMS;
}

static bool write_nodes(struct pk_writer *writer, struct pk_error *err) {
    const struct pk_tree *stacks = &writer->run->stacks;
    size_t end = stacks->nodes.count;
    for (size_t first = first_changed(writer->stored.nodes, end); first < end; first += PK_BLOCK_ITEMS) {
        uint32_t rises[PK_BLOCK_ITEMS], frames[PK_BLOCK_ITEMS];
        size_t count = pk_block_length(first, end);
        for (size_t i = 0; i < count; i++) {
            rises[i] = (uint32_t)(first + i) - stacks->nodes.items[first + i].parent;
            frames[i] = stacks->nodes.items[first + i].key;
        }
        struct pk_value row[] = {PK_KEY(writer->id, 0, first / PK_BLOCK_ITEMS), whole_array(writer, 0, rises, count),
                                 whole_array(writer, 1, frames, count)};
        if (!pk_writer_put(writer, &into_nodes, row, PK_COUNT(row), err))
            return false;
    }
    return true;
}

static bool write_samples(struct pk_writer *writer, struct pk_error *err) {
    const struct pk_run *run = writer->run;
    size_t end = run->samples.count, left_out = writer->stored.samples_left_out;
    if (left_out + end > PK_MAX_SAMPLES)
        return pk_fail(err, PK_E_LIMIT, "more than %u distinct samples, which is the limit", PK_MAX_SAMPLES);
    for (size_t first = first_changed(writer->stored.samples, end); first < end; first += PK_BLOCK_ITEMS) {
        uint32_t profiles[PK_BLOCK_ITEMS], stacks[PK_BLOCK_ITEMS], labels[PK_BLOCK_ITEMS];
        size_t count = pk_block_length(first, end);
        for (size_t i = 0; i < count; i++) {
            profiles[i] = run->samples.items[first + i].profile;
            stacks[i] = run->samples.items[first + i].stack;
            labels[i] = run->samples.items[first + i].labels;
        }
        struct pk_value row[] = {PK_KEY(writer->id, 0, (left_out + first) / PK_BLOCK_ITEMS),
                                 whole_array(writer, 0, profiles, count), whole_array(writer, 1, stacks, count),
                                 whole_array(writer, 2, labels, count)};
        if (!pk_writer_put(writer, &into_samples, row, PK_COUNT(row), err))
            return false;
    }
    return true;
}

static bool write_chunks(struct pk_writer *writer, struct pk_error *err) {
    for (size_t i = 0; i < writer->run->chunks.count; i++) {
        const struct pk_chunk *chunk = &writer->run->chunks.items[i];
        if (!pk_run_read_chunk(writer->run, chunk, &writer->arrays[0], err))
            return false;
        struct pk_value row[] = {PK_INT(writer->id),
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

static bool write_contents(struct pk_store *store, int64_t id, struct pk_run *run, struct pk_extent stored,
                           struct pk_error *err) {
    struct pk_writer writer = {.rows.store = store, .run = run, .id = id, .stored = stored}, weigher = writer;
    struct pk_task task = {.work = pk_weights_write, .context = &weigher};
    bool is_append = stored.profiles > 0;
    weigher.rows.store = is_append ? store : NULL;
    pk_task_start(&task, !is_append && run->stacks.nodes.count + run->samples.count >= NODES_WORTH_A_THREAD);
    bool ok = (!is_append || pk_task_finish(&task, true, err)) && write_profiles(&writer, err) &&
              write_dictionaries(&writer, err) && write_nodes(&writer, err) && write_samples(&writer, err) &&
              pk_inserts_send(&writer.rows, store, err) && write_chunks(&writer, err);
    ok = pk_task_finish(&task, ok, err) && pk_inserts_send(&weigher.rows, store, err);
    pk_writer_fini(&writer);
    pk_writer_fini(&weigher);
    return ok;
}

static bool run_each(struct pk_store *store, const char *const *statements, size_t count, int64_t id,
                     struct pk_error *err) {
    for (size_t i = 0; i < count; i++)
        if (!pk_sql_run(store, statements[i], PK_VALUES(PK_INT(id)), err))
            return false;
    return true;
}

/* "main." reaches past a lens. */
static bool delete_weights(struct pk_store *store, int64_t id, struct pk_error *err) {
    static const char *const statements[] = {
        "DELETE FROM pk_weight_blocks" PK_OF_RUN,
        "DELETE FROM pk_function_blocks" PK_OF_RUN,
        "DELETE FROM main.pk_measures WHERE run = ?",
        "DELETE FROM pk_totals WHERE run = ?",
    };
    return run_each(store, statements, PK_COUNT(statements), id, err);
}

bool pk_store_remove(struct pk_store *store, int64_t id, struct pk_error *err) {
    static const char *const statements[] = {
        "DELETE FROM main.pk_runs WHERE id = ?",   "DELETE FROM pk_profiles WHERE run = ?",
        "DELETE FROM main.pk_notes WHERE run = ?", "DELETE FROM pk_properties WHERE run = ?",
        "DELETE FROM pk_tags WHERE run = ?",       "DELETE FROM pk_strings" PK_OF_RUN,
        "DELETE FROM main.pk_frames" PK_OF_RUN,    "DELETE FROM pk_labels WHERE run = ?",
        "DELETE FROM pk_node_blocks" PK_OF_RUN,    "DELETE FROM pk_sample_blocks" PK_OF_RUN,
        "DELETE FROM pk_chunks WHERE run = ?",
    };
    return delete_weights(store, id, err) && run_each(store, statements, PK_COUNT(statements), id, err);
}

static struct pk_value text_of(const struct pk_run *run, pk_string_id id) {
    return PK_TEXT(pk_strtab_text(&run->strings, id));
}

bool pk_store_save(struct pk_store *store, struct pk_run *run, int64_t *id, struct pk_error *err) {
    int64_t place = 0;
    for (uint32_t i = 0; i < run->measures.count; i++)
        if (!pk_run_read_measure(run, i, err))
            return false;
    if (*id && (!pk_sql_int(store, "SELECT sequence FROM pk_runs WHERE id = ?", PK_VALUES(PK_INT(*id)), &place, err) ||
                !pk_store_remove(store, *id, err)))
        return false;
    if (!pk_sql_run(store,
                    "INSERT INTO pk_runs VALUES (NULL, ?, ?, ?,"
                    " coalesce(?, (SELECT max(sequence) + 1 FROM pk_runs), 1), strftime('%Y-%m-%dT%H:%M:%SZ', "
                    "'now')," NEXT_WRITTEN ", hex(randomblob(16)), '')",
                    PK_VALUES(text_of(run, run->name), PK_STRING(pk_run_kind_names[run->kind]),
                              text_of(run, run->default_measure), *id ? PK_INT(place) : PK_NULL),
                    err))
        return false;
    *id = sqlite3_last_insert_rowid(store->db);
    return write_contents(store, *id, run, (struct pk_extent){0}, err);
}

bool pk_store_append(struct pk_run *run, struct pk_error *err) {
    const struct pk_origin *origin = pk_origin_of(run);
    /* A run without totals was resumed with all its weights. */
    return (origin->has_totals || delete_weights(origin->store, origin->id, err)) &&
           pk_sql_run(origin->store,
                      "UPDATE pk_runs SET kind = ?, default_measure = ?, written = " NEXT_WRITTEN
                      ", history = history || hex(randomblob(4)) WHERE id = ?",
                      PK_VALUES(PK_STRING(pk_run_kind_names[run->kind]), text_of(run, run->default_measure),
                                PK_INT(origin->id)),
                      err) &&
           write_contents(origin->store, origin->id, run, origin->stored, err);
}

bool pk_store_tag(struct pk_store *store, int64_t id, struct pk_text key, struct pk_text value, struct pk_error *err) {
    if (!value.length)
        return pk_sql_run(store, "DELETE FROM pk_tags WHERE run = ? AND key = ?", PK_VALUES(PK_INT(id), PK_TEXT(key)),
                          err);
    return pk_sql_run(store, "REPLACE INTO pk_tags VALUES (?, ?, ?)",
                      PK_VALUES(PK_INT(id), PK_TEXT(key), PK_TEXT(value)), err);
}
