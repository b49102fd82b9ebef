/* Reading a run back. A store may be damaged, so nothing in it is trusted. */
#include "db/sql.h"

#include "base/io/cursor.h"
#include "base/task.h"

#include <math.h>

enum { NODES_WORTH_A_THREAD = 50000 };

/* The node blocks as they are stored. A second thread decodes them while the other tables are read. */
struct node_text {
    struct pk_tree *stacks;
    struct pk_out arrays; /* each block's rises and frames, with a NUL after each array */
    size_t blocks;
};

struct loader {
    struct pk_run *run;
    struct node_text nodes;
    struct pk_label labels[PK_MAX_LABELS]; /* of the set being read */
    size_t label_count;
    uint32_t measure;
};

/* What a loaded run keeps. */
struct origin {
    struct pk_store *store;
    int64_t id;
};

static bool expect(bool holds, const char *what, struct pk_error *err) {
    return holds || pk_fail(err, PK_E_STORE, "the store is damaged: a run's %s make no sense", what);
}

/* Of a key, this is the id. */
static uint32_t column_u32(sqlite3_stmt *row, int column) {
    return (uint32_t)sqlite3_column_int64(row, column);
}

static bool column_string(struct pk_run *run, sqlite3_stmt *row, int column, pk_string_id *id, struct pk_error *err) {
    struct pk_text text;
    return pk_sql_bytes(row, column, &text, err) && pk_run_string(run, text, id, err);
}

static bool column_choice(sqlite3_stmt *row, int column, const char *const names[3], unsigned *choice,
                          struct pk_error *err) {
    struct pk_text text;
    if (!pk_sql_bytes(row, column, &text, err))
        return false;
    for (*choice = 0; *choice < 3 && !pk_text_is(text, names[*choice]);)
        ++*choice;
    return expect(*choice < 3, "properties", err);
}

/* Reads a JSON array of ids that has the form that save.c gives it, and a NUL. `*count` is 0, or the number it must
 * have. */
static bool take_ids(const char **text, uint32_t ids[PK_BLOCK_ITEMS], size_t *count, struct pk_error *err) {
    const char *at = *text;
    size_t found = 0;
    for (char separator = '['; *at == separator && found < PK_BLOCK_ITEMS; separator = ',') {
        uint32_t id = 0;
        while (pk_is_digit(*++at))
            id = id * 10 + (uint32_t)(*at - '0');
        ids[found++] = id;
    }
    if (!expect(found && (!*count || found == *count) && at[0] == ']' && !at[1], "lists", err))
        return false;
    *count = found;
    *text = at + 2;
    return true;
}

static bool column_ids(sqlite3_stmt *row, int column, uint32_t ids[PK_BLOCK_ITEMS], size_t *count,
                       struct pk_error *err) {
    struct pk_text text;
    return pk_sql_bytes(row, column, &text, err) && take_ids(&text.at, ids, count, err);
}

static bool is_next_block(sqlite3_stmt *row, size_t items, size_t most) {
    return items % PK_BLOCK_ITEMS == 0 && items <= most && column_u32(row, 0) == items / PK_BLOCK_ITEMS;
}

static bool read_string(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_strtab *strings = &((struct loader *)context)->run->strings;
    struct pk_text text;
    return expect(column_u32(row, 0) == pk_strtab_size(strings), "names", err) && pk_sql_bytes(row, 1, &text, err) &&
           pk_strtab_append(strings, text, err);
}

static bool read_run(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = ((struct loader *)context)->run;
    unsigned kind;
    if (!column_choice(row, 1, pk_run_kind_names, &kind, err))
        return false;
    run->kind = kind;
    return column_string(run, row, 0, &run->name, err) && column_string(run, row, 2, &run->default_measure, err);
}

static bool read_profile(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = ((struct loader *)context)->run;
    struct pk_profile profile = {.measures = (uint64_t)sqlite3_column_int64(row, 2),
                                 .start_ns = sqlite3_column_int64(row, 4),
                                 .duration_ns = sqlite3_column_int64(row, 5)};
    unsigned ending;
    if (!column_choice(row, 6, pk_ending_names, &ending, err) ||
        !expect(profile.start_ns >= 0 && profile.duration_ns >= 0, "times", err))
        return false;
    profile.ending = ending;
    return column_string(run, row, 0, &profile.source, err) && column_string(run, row, 1, &profile.format, err) &&
           column_string(run, row, 3, &profile.command, err) && pk_vec_push(&run->profiles, profile, err);
}

static bool read_measure_row(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = ((struct loader *)context)->run;
    struct pk_measure measure = {.unread = sqlite3_column_int(row, 4)};
    unsigned accuracy;
    if (!column_choice(row, 3, pk_accuracy_names, &accuracy, err) ||
        !expect(column_u32(row, 0) == run->measures.count && run->measures.count < PK_MAX_MEASURES, "measures", err))
        return false;
    measure.accuracy = accuracy;
    return column_string(run, row, 1, &measure.name, err) && column_string(run, row, 2, &measure.unit, err) &&
           pk_vec_push(&run->measures, measure, err);
}

static bool read_note(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = ((struct loader *)context)->run;
    struct pk_note note = {.profile = column_u32(row, 0)};
    return column_string(run, row, 1, &note.concerns, err) && column_string(run, row, 2, &note.text, err) &&
           pk_vec_push(&run->notes, note, err);
}

static bool read_property(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = ((struct loader *)context)->run;
    struct pk_property property = {.profile = column_u32(row, 0), .value = sqlite3_column_int64(row, 2)};
    return column_string(run, row, 1, &property.key, err) && pk_vec_push(&run->properties, property, err);
}

static bool read_frame(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = ((struct loader *)context)->run;
    struct pk_frame frame = {.function = column_u32(row, 1),
                             .file = column_u32(row, 2),
                             .line = column_u32(row, 3),
                             .inlined = column_u32(row, 4) != 0,
                             .module = column_u32(row, 5),
                             .build_id = column_u32(row, 6),
                             .offset = (uint64_t)sqlite3_column_int64(row, 7)};
    return expect(column_u32(row, 0) == run->frames.count, "frames", err) && pk_vec_push(&run->frames, frame, err);
}

static bool end_label_set(struct loader *loader, struct pk_error *err) {
    size_t count = loader->label_count, next = loader->run->label_sets.count;
    loader->label_count = 0;
    pk_labels_id id;
    return !count || (pk_run_labels(loader->run, loader->labels, count, &id, err) && expect(id == next, "labels", err));
}

static bool read_label(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct loader *loader = context;
    if ((column_u32(row, 0) != loader->run->label_sets.count && !end_label_set(loader, err)) ||
        !expect(column_u32(row, 0) == loader->run->label_sets.count && loader->label_count < PK_MAX_LABELS, "labels",
                err))
        return false;
    bool is_number = sqlite3_column_type(row, 3) != SQLITE_NULL;
    loader->labels[loader->label_count++] = (struct pk_label){.key = column_u32(row, 1),
                                                              .text = column_u32(row, 2),
                                                              .is_number = is_number,
                                                              .number = sqlite3_column_int64(row, 3),
                                                              .unit = column_u32(row, 4)};
    return true;
}

static bool reserve_blocks(void *context, sqlite3_stmt *row, struct pk_error *err) {
    enum { USUAL_NODE_BYTES = 9 };
    struct loader *loader = context;
    struct pk_run *run = loader->run;
    size_t nodes = ((size_t)column_u32(row, 0) + 1) * PK_BLOCK_ITEMS,
           samples = ((size_t)column_u32(row, 1) + 1) * PK_BLOCK_ITEMS;
    return expect(nodes <= PK_MAX_NODES + PK_BLOCK_ITEMS && samples <= PK_MAX_SAMPLES, "lists", err) &&
           pk_vec_reserve(&run->stacks.nodes, nodes, err) && pk_vec_reserve(&run->samples, samples, err) &&
           pk_vec_reserve(&loader->nodes.arrays.bytes, nodes * USUAL_NODE_BYTES, err);
}

static bool gather_nodes(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct node_text *nodes = &((struct loader *)context)->nodes;
    if (!expect(is_next_block(row, nodes->blocks++ * PK_BLOCK_ITEMS, PK_MAX_NODES), "stacks", err))
        return false;
    for (int column = 1; column <= 2; column++) {
        struct pk_text text;
        if (!pk_sql_bytes(row, column, &text, err) ||
            !expect(text.length <= PK_BLOCK_ITEMS * sizeof "4294967295,", "lists", err))
            return false;
        pk_out_bytes(&nodes->arrays, text.at, text.length + 1);
    }
    return pk_out_flush(&nodes->arrays, err);
}

static bool decode_nodes(void *context, struct pk_error *err) {
    const struct node_text *text = context;
    struct pk_tree *stacks = text->stacks;
    const char *at = text->arrays.bytes.items;
    size_t first = 0;
    for (size_t block = 0, count = 0; block < text->blocks; block++, first += count) {
        uint32_t rises[PK_BLOCK_ITEMS], frames[PK_BLOCK_ITEMS];
        count = block + 1 < text->blocks ? PK_BLOCK_ITEMS : 0;
        if (!take_ids(&at, rises, &count, err) || !take_ids(&at, frames, &count, err) ||
            !pk_vec_reserve(&stacks->nodes, first + count, err))
            return false;
        struct pk_node *nodes = stacks->nodes.items + first;
        for (size_t i = !first; i < count; i++) /* the root stays as it is */
            nodes[i] = (struct pk_node){.parent = (uint32_t)(first + i) - rises[i], .key = frames[i]};
    }
    stacks->nodes.count = first ? first : 1;
    return true;
}

static bool read_samples(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = ((struct loader *)context)->run;
    uint32_t profiles[PK_BLOCK_ITEMS], stacks[PK_BLOCK_ITEMS], labels[PK_BLOCK_ITEMS];
    size_t count = 0;
    if (!expect(is_next_block(row, run->samples.count, PK_MAX_SAMPLES), "samples", err) ||
        !column_ids(row, 1, profiles, &count, err) || !column_ids(row, 2, stacks, &count, err) ||
        !column_ids(row, 3, labels, &count, err) || !pk_vec_reserve(&run->samples, run->samples.count + count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        run->samples.items[run->samples.count++] = (struct pk_sample){profiles[i], stacks[i], labels[i]};
    return true;
}

static bool read_chunk_row(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = ((struct loader *)context)->run;
    struct pk_chunk chunk = {.stored = true,
                             .location = (uint64_t)sqlite3_column_int64(row, 0),
                             .profile = column_u32(row, 1),
                             .kind = column_u32(row, 2),
                             .start_ns = sqlite3_column_int64(row, 3),
                             .end_ns = sqlite3_column_int64(row, 4),
                             .bytes = (uint64_t)sqlite3_column_int64(row, 5)};
    return expect(chunk.bytes <= PK_MAX_SLURP_BYTES, "events", err) && pk_vec_push(&run->chunks, chunk, err);
}

static struct pk_noise read_noise(struct pk_cursor *cur, pk_weight weight) {
    uint64_t head = pk_cursor_varint(cur);
    struct pk_noise noise = {.observations = head / PK_VARIANCE_FORMS};
    if (head % PK_VARIANCE_FORMS == PK_VARIANCE_OF_TICKS)
        return pk_noise_of_ticks(noise.observations, weight);
    if (head % PK_VARIANCE_FORMS == PK_VARIANCE_FOLLOWS)
        noise.variance = pk_cursor_f64(cur);
    if (!isfinite(noise.variance) || noise.variance < 0)
        pk_cursor_fail(cur);
    return noise;
}

static bool read_weights(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct loader *loader = context;
    struct pk_text weights, noise_bytes;
    if (!pk_sql_bytes(row, 1, &weights, err) || !pk_sql_bytes(row, 2, &noise_bytes, err))
        return false;
    struct pk_cursor cur = pk_cursor_over(noise_bytes, 0);
    uint64_t sample = (uint64_t)column_u32(row, 0) * PK_BLOCK_ITEMS;
    for (char separator = '['; weights.at[0] == separator; separator = ',', sample++) {
        weights = pk_text_after(weights, 1);
        pk_weight weight = 0;
        bool is_number = pk_weight_take(&weights, &weight);
        struct pk_noise noise = noise_bytes.length ? read_noise(&cur, weight) : PK_NO_NOISE;
        if (!expect(is_number && sample < loader->run->samples.count && pk_cursor_ok(&cur), "weights", err) ||
            !pk_run_add(loader->run, (uint32_t)sample, loader->measure, weight, noise, err))
            return false;
    }
    return expect(pk_text_is(weights, "]"), "weights", err);
}

static bool fetch_measure(void *context, struct pk_run *run, uint32_t measure, struct pk_error *err) {
    struct origin *origin = context;
    struct loader loader = {.run = run, .measure = measure};
    return pk_sql_each(origin->store,
                       "SELECT key & 0xffffff, weights, noise FROM pk_weight_blocks" PK_OF_MEASURE " ORDER BY key",
                       PK_VALUES(PK_INT(origin->id), PK_INT(measure)), read_weights, &loader, err);
}

static bool fetch_chunk(void *context, const struct pk_chunk *chunk, void *bytes, struct pk_error *err) {
    struct pk_store *store = ((struct origin *)context)->store;
    sqlite3_blob *blob = NULL;
    bool ok =
        (sqlite3_blob_open(store->db, "main", "pk_chunks", "bytes", (int64_t)chunk->location, 0, &blob) == SQLITE_OK &&
         sqlite3_blob_read(blob, bytes, (int)chunk->bytes, 0) == SQLITE_OK) ||
        pk_fail_sql(store, err);
    sqlite3_blob_close(blob);
    return ok;
}

static void release_origin(void *context) {
    pk_store_close(((struct origin *)context)->store);
    free(context);
}

static bool read_tables(struct pk_store *store, int64_t id, struct loader *loader, struct pk_error *err) {
    static const struct {
        const char *sql;
        pk_row_fn *read;
    } tables[] = {
        {"SELECT key, text FROM pk_strings" PK_OF_RUN " ORDER BY key", read_string},
        {"SELECT name, kind, default_measure FROM pk_runs WHERE id = ?", read_run},
        {"SELECT source, format, measures, command, start_ns, duration_ns, ending FROM pk_profiles"
         " WHERE run = ? ORDER BY id",
         read_profile},
        {"SELECT id, name, unit, accuracy, EXISTS (SELECT 1 FROM pk_weight_blocks"
         " WHERE key BETWEEN (?1 << 32) + (m.id << 24) AND (?1 << 32) + (m.id << 24) + 0xffffff)"
         " FROM pk_measures m WHERE run = ?1 ORDER BY id",
         read_measure_row},
        {"SELECT profile, concerns, text FROM pk_notes WHERE run = ? ORDER BY id", read_note},
        {"SELECT profile, key, value FROM pk_properties WHERE run = ? ORDER BY id", read_property},
        {"SELECT key, function, file, line, inlined, module, build_id, module_offset FROM pk_frames" PK_OF_RUN
         " ORDER BY key",
         read_frame},
        {"SELECT id, key, text, number, unit FROM pk_labels WHERE run = ? ORDER BY id, position", read_label},
        {"SELECT key, profiles, stacks, labels FROM pk_sample_blocks" PK_OF_RUN " ORDER BY key", read_samples},
        {"SELECT id, profile, kind, start_ns, end_ns, size FROM pk_chunks WHERE run = ? ORDER BY id", read_chunk_row},
    };
    for (size_t i = 0; i < PK_COUNT(tables); i++)
        if (!pk_sql_each(store, tables[i].sql, PK_VALUES(PK_INT(id)), tables[i].read, loader, err))
            return false;
    return true;
}

static bool read_beside_nodes(struct pk_store *store, int64_t id, struct loader *loader, struct pk_error *err) {
    if (!pk_sql_each(store,
                     "SELECT (SELECT max(key) FROM pk_node_blocks" PK_OF_RUN
                     "), (SELECT max(key) FROM pk_sample_blocks" PK_OF_RUN ")",
                     PK_VALUES(PK_INT(id)), reserve_blocks, loader, err) ||
        !pk_sql_each(store, "SELECT key, rises, frames FROM pk_node_blocks" PK_OF_RUN " ORDER BY key",
                     PK_VALUES(PK_INT(id)), gather_nodes, loader, err))
        return false;
    struct pk_task task = {.work = decode_nodes, .context = &loader->nodes};
    pk_task_start(&task, loader->nodes.blocks * PK_BLOCK_ITEMS >= NODES_WORTH_A_THREAD);
    bool ok = read_tables(store, id, loader, err);
    return pk_task_finish(&task, ok, err) || (ok && pk_wrap(err, "%s", store->path));
}

static bool read_whole_run(struct pk_store *store, int64_t id, struct pk_run *run, struct pk_error *err) {
    struct loader loader = {.run = run, .nodes.stacks = &run->stacks};
    bool ok = read_beside_nodes(store, id, &loader, err);
    pk_out_fini(&loader.nodes.arrays);
    if (!ok)
        return false;
    run->newest_sampled = pk_tree_size(&run->stacks) - 1;
    if (end_label_set(&loader, err) && expect(run->measures.count > 0, "measures", err) && pk_run_validate(run, err))
        return true;
    return pk_wrap(err, err->code == PK_E_FORMAT ? "%s: the store is damaged" : "%s", store->path);
}

bool pk_store_load(struct pk_store *store, int64_t id, struct pk_run **out, struct pk_error *err) {
    struct pk_run *run = NULL;
    struct origin *origin;
    if (!pk_run_new(PK_RUN_PARTS, &run, err) || !read_whole_run(store, id, run, err) || !pk_array_new(origin, 1, err)) {
        pk_run_free(run);
        return false;
    }
    *origin = (struct origin){.store = store, .id = id};
    store->users++;
    run->backing = (struct pk_backing){fetch_measure, fetch_chunk, release_origin, origin};
    *out = run;
    return true;
}
