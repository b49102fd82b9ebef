/* Reading a run back. A store may come from anyone, so nothing in it is trusted. */
#include "db/store.h"

#include "base/task.h"
#include "db/blocks.h"
#include "db/head.h"
#include "db/totals.h"
#include "model/totals.h"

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
    bool is_for_adding;
    size_t strings, last_sample_block; /* in the store */
};

static bool is_next_block(sqlite3_stmt *row, size_t items, size_t most) {
    return items % PK_BLOCK_ITEMS == 0 && items <= most && pk_sql_u32(row, 0) == items / PK_BLOCK_ITEMS;
}

static bool read_string(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_strtab *strings = &((struct loader *)context)->run->strings;
    struct pk_text text;
    return pk_expect(pk_sql_u32(row, 0) == pk_strtab_size(strings), "names", err) && pk_sql_bytes(row, 1, &text, err) &&
           pk_strtab_append(strings, text, err);
}

static bool read_frame(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = ((struct loader *)context)->run;
    struct pk_frame frame = {.function = pk_sql_u32(row, 1),
                             .file = pk_sql_u32(row, 2),
                             .line = pk_sql_u32(row, 3),
                             .inlined = pk_sql_u32(row, 4) != 0,
                             .kind = (uint8_t)pk_sql_u32(row, 8),
                             .language = (uint16_t)pk_sql_u32(row, 9),
                             .module = pk_sql_u32(row, 5),
                             .build_id = pk_sql_u32(row, 6),
                             .offset = (uint64_t)sqlite3_column_int64(row, 7)};
    return pk_expect(pk_sql_u32(row, 0) == run->frames.count, "frames", err) && pk_vec_push(&run->frames, frame, err);
}

static bool end_label_set(struct loader *loader, struct pk_error *err) {
    size_t count = loader->label_count, next = loader->run->label_sets.count;
    loader->label_count = 0;
    pk_labels_id id;
    return !count ||
           (pk_run_labels(loader->run, loader->labels, count, &id, err) && pk_expect(id == next, "labels", err));
}

static bool read_label(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct loader *loader = context;
    if ((pk_sql_u32(row, 0) != loader->run->label_sets.count && !end_label_set(loader, err)) ||
        !pk_expect(pk_sql_u32(row, 0) == loader->run->label_sets.count && loader->label_count < PK_MAX_LABELS, "labels",
                   err))
        return false;
    bool is_number = sqlite3_column_type(row, 3) != SQLITE_NULL;
    loader->labels[loader->label_count++] = (struct pk_label){.key = pk_sql_u32(row, 1),
                                                              .text = pk_sql_u32(row, 2),
                                                              .is_number = is_number,
                                                              .number = sqlite3_column_int64(row, 3),
                                                              .unit = pk_sql_u32(row, 4)};
    return true;
}

static bool reserve_blocks(void *context, sqlite3_stmt *row, struct pk_error *err) {
    enum { USUAL_NODE_BYTES = 9 };
    struct loader *loader = context;
    size_t nodes = ((size_t)pk_sql_u32(row, 0) + 1) * PK_BLOCK_ITEMS;
    loader->last_sample_block = pk_sql_u32(row, 1);
    return pk_expect(nodes <= PK_MAX_NODES + PK_BLOCK_ITEMS &&
                         loader->last_sample_block < PK_MAX_SAMPLES / PK_BLOCK_ITEMS,
                     "lists", err) &&
           pk_vec_reserve(&loader->run->stacks.nodes, nodes, err) &&
           pk_vec_reserve(&loader->nodes.arrays.bytes, nodes * USUAL_NODE_BYTES, err);
}

static bool gather_nodes(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct node_text *nodes = &((struct loader *)context)->nodes;
    if (!pk_expect(is_next_block(row, nodes->blocks++ * PK_BLOCK_ITEMS, PK_MAX_NODES), "stacks", err))
        return false;
    for (int column = 1; column <= 2; column++) {
        struct pk_text text;
        if (!pk_sql_bytes(row, column, &text, err) ||
            !pk_expect(text.length <= PK_BLOCK_ITEMS * sizeof "4294967295,", "lists", err))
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
        if (!pk_block_take_ids(&at, rises, &count, err) || !pk_block_take_ids(&at, frames, &count, err) ||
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
    if (!pk_expect(is_next_block(row, pk_origin_of(run)->stored.samples_left_out + run->samples.count, PK_MAX_SAMPLES),
                   "samples", err) ||
        !pk_block_ids(row, 1, profiles, &count, err) || !pk_block_ids(row, 2, stacks, &count, err) ||
        !pk_block_ids(row, 3, labels, &count, err) || !pk_vec_reserve(&run->samples, run->samples.count + count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        run->samples.items[run->samples.count++] = (struct pk_sample){profiles[i], stacks[i], labels[i]};
    return true;
}

static bool read_weights(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct loader *loader = context;
    struct pk_weight_block block;
    uint64_t first = (uint64_t)pk_sql_u32(row, 0) * PK_BLOCK_ITEMS;
    bool ok = pk_block_weights(row, 1, &block, err) &&
              pk_expect(first + block.count <= loader->run->samples.count, "weights", err);
    for (size_t i = 0; ok && i < block.count; i++)
        ok = pk_run_add(loader->run, (uint32_t)(first + i), loader->measure, block.weights[i],
                        block.has_noise ? block.noise[i] : PK_NO_NOISE, err);
    return ok;
}

/* Where pages have no checksums, this is what notices lost weights. */
static bool check_total(const struct pk_run *run, uint32_t index, struct pk_error *err) {
    const struct pk_measure *measure = &run->measures.items[index];
    struct pk_scope scope = pk_run_scope(run, index);
    pk_weight sum = 0;
    for (size_t i = 0; i < measure->weights.count; i++)
        sum += pk_scope_has(scope, run->samples.items[i]) ? measure->weights.items[i] : 0;
    double stored = pk_origin_of(run)->totals[index];
    return pk_expect(fabs(pk_weight_real(sum / scope.divisor) - stored) <= 1e-14 * fabs(stored), "totals", err) ||
           pk_wrap(err, "%s", pk_origin_of(run)->store->path);
}

static bool fetch_measure(void *context, struct pk_run *run, uint32_t measure, struct pk_error *err) {
    struct pk_origin *origin = context;
    struct loader loader = {.run = run, .measure = measure};
    return pk_sql_each(origin->store,
                       "SELECT key & 0xffffff, weights, noise FROM pk_weight_blocks" PK_OF_MEASURE " ORDER BY key",
                       PK_VALUES(PK_INT(origin->id), PK_INT(measure)), read_weights, &loader, err) &&
           (origin->store->seal.is_sealed || check_total(run, measure, err));
}

static bool fetch_chunk(void *context, const struct pk_chunk *chunk, void *bytes, struct pk_error *err) {
    struct pk_store *store = ((struct pk_origin *)context)->store;
    sqlite3_blob *blob = NULL;
    bool ok =
        (sqlite3_blob_open(store->db, "main", "pk_chunks", "bytes", (int64_t)chunk->location, 0, &blob) == SQLITE_OK &&
         sqlite3_blob_read(blob, bytes, (int)chunk->bytes, 0) == SQLITE_OK) ||
        pk_fail_sql(store, err);
    sqlite3_blob_close(blob);
    return ok;
}

static void release_origin(void *context) {
    pk_store_close(((struct pk_origin *)context)->store);
    free(context);
}

static bool read_table(struct loader *loader, const char *sql, pk_row_fn *read, struct pk_error *err) {
    const struct pk_origin *origin = pk_origin_of(loader->run);
    return pk_sql_each(origin->store, sql, PK_VALUES(PK_INT(origin->id)), read, loader, err);
}

/* An importer looks for a sample among those of its own profile, and parts count as one. Another run of one profile may
 * yet become parts. */
static bool read_needed_samples(struct loader *loader, struct pk_error *err) {
    struct pk_run *run = loader->run;
    struct pk_origin *origin = pk_origin_of(run);
    bool needs_all =
        !loader->is_for_adding || !origin->has_totals || run->kind == PK_RUN_PARTS || run->profiles.count == 1;
    size_t first = needs_all ? 0 : loader->last_sample_block;
    origin->stored.samples_left_out = first * PK_BLOCK_ITEMS;
    return pk_vec_reserve(&run->samples, (loader->last_sample_block + 1 - first) * PK_BLOCK_ITEMS, err) &&
           pk_sql_each(origin->store,
                       "SELECT key, profiles, stacks, labels FROM pk_sample_blocks"
                       " WHERE key BETWEEN (?1 << 32) + ?2 AND (?1 << 32) + 0xffffffff ORDER BY key",
                       PK_VALUES(PK_INT(origin->id), PK_INT(first)), read_samples, loader, err);
}

static bool read_all_but_nodes(struct loader *loader, struct pk_error *err) {
    struct pk_run *run = loader->run;
    if (!read_table(loader, "SELECT key, text FROM pk_strings" PK_OF_RUN " ORDER BY key", read_string, err))
        return false;
    loader->strings = pk_strtab_size(&run->strings);
    return pk_head_read(run, err) && (loader->is_for_adding || pk_head_read_attachments(run, err)) &&
           read_table(loader,
                      "SELECT key, function, file, line, inlined, module, build_id, module_offset, kind, language"
                      " FROM pk_frames" PK_OF_RUN " ORDER BY key",
                      read_frame, err) &&
           read_table(loader, "SELECT id, key, text, number, unit FROM pk_labels WHERE run = ? ORDER BY id, position",
                      read_label, err) &&
           read_needed_samples(loader, err);
}

static bool read_beside_nodes(struct loader *loader, struct pk_error *err) {
    if (!read_table(loader,
                    "SELECT (SELECT max(key) FROM pk_node_blocks" PK_OF_RUN
                    "), (SELECT max(key) FROM pk_sample_blocks" PK_OF_RUN ")",
                    reserve_blocks, err) ||
        !read_table(loader, "SELECT key, rises, frames FROM pk_node_blocks" PK_OF_RUN " ORDER BY key", gather_nodes,
                    err))
        return false;
    struct pk_task task = {.work = decode_nodes, .context = &loader->nodes};
    pk_task_start(&task, loader->nodes.blocks * PK_BLOCK_ITEMS >= NODES_WORTH_A_THREAD);
    bool ok = read_all_but_nodes(loader, err);
    return pk_task_finish(&task, ok, err) || (ok && pk_wrap(err, "%s", pk_origin_of(loader->run)->store->path));
}

static bool blame_store(const struct pk_run *run, struct pk_error *err) {
    return pk_wrap(err, err->code == PK_E_FORMAT ? "%s: the store is damaged" : "%s", pk_origin_of(run)->store->path);
}

static bool read_stacks(struct loader *loader, struct pk_error *err) {
    struct pk_run *run = loader->run;
    bool ok = read_beside_nodes(loader, err);
    pk_out_fini(&loader->nodes.arrays);
    run->newest_sampled = pk_tree_size(&run->stacks) - 1;
    return ok && ((end_label_set(loader, err) && pk_run_validate(run, err)) || blame_store(run, err));
}

static bool read_whole(struct pk_run *run, struct pk_error *err) {
    return read_stacks(&(struct loader){.run = run, .nodes.stacks = &run->stacks}, err);
}

/* Adds up a measure's magnitude and, if `as_samples`, gives each profile's sample its total. */
static bool read_totals(struct pk_run *run, uint32_t index, bool as_samples, struct pk_error *err) {
    const struct pk_origin *origin = pk_origin_of(run);
    struct pk_total *totals;
    bool ok = pk_totals_read(origin->store, origin->id, index, run->profiles.count, &totals, err);
    run->measures.items[index].unread = false;
    for (uint32_t i = 0; ok && i < run->profiles.count; i++) {
        if (as_samples)
            ok = pk_run_add(run, run->kind == PK_RUN_PARTS ? 0 : i, index, totals[i].weight, totals[i].noise, err);
        else
            run->measures.items[index].magnitude += totals[i].magnitude;
    }
    free(totals);
    return ok;
}

static bool read_for_adding(struct pk_run *run, struct pk_error *err) {
    struct pk_origin *origin = pk_origin_of(run);
    struct loader loader = {.run = run, .nodes.stacks = &run->stacks, .is_for_adding = true};
    bool ok = read_stacks(&loader, err);
    for (uint32_t i = 0; ok && i < run->measures.count; i++)
        ok = origin->has_totals ? read_totals(run, i, false, err) : pk_run_read_measure(run, i, err);
    origin->stored = (struct pk_extent){.strings = loader.strings,
                                        .frames = run->frames.count,
                                        .nodes = run->stacks.nodes.count,
                                        .label_sets = run->label_sets.count,
                                        .samples = run->samples.count,
                                        .profiles = run->profiles.count,
                                        .properties = run->properties.count,
                                        .samples_left_out = origin->stored.samples_left_out};
    return ok;
}

static bool refuse_chunk(void *context, const struct pk_chunk *chunk, void *bytes, struct pk_error *err) {
    (void)context, (void)chunk, (void)bytes;
    return pk_fail(err, PK_E_NOT_FOUND, "an outline has no events");
}

static bool read_outline(struct pk_run *run, struct pk_error *err) {
    run->backing.read_chunk = refuse_chunk;
    bool ok = pk_head_read(run, err) && pk_head_read_attachments(run, err);
    for (uint32_t i = 0; ok && i < (run->kind == PK_RUN_PARTS ? 1 : run->profiles.count); i++)
        ok = pk_vec_push(&run->samples, ((struct pk_sample){.profile = i}), err);
    for (uint32_t i = 0; ok && i < run->measures.count; i++)
        ok = read_totals(run, i, true, err);
    return ok && (pk_run_validate(run, err) || blame_store(run, err));
}

static bool load(struct pk_store *store, int64_t id, bool (*read)(struct pk_run *, struct pk_error *),
                 struct pk_run **out, struct pk_error *err) {
    struct pk_run *run = NULL;
    struct pk_origin *origin;
    bool ok = pk_run_new(PK_RUN_PARTS, &run, err) && pk_array_new(origin, 1, err);
    if (ok) {
        *origin = (struct pk_origin){.store = store, .id = id};
        store->users++;
        run->backing = (struct pk_backing){fetch_measure, fetch_chunk, release_origin, origin};
    }
    if (!ok || !read(run, err)) {
        pk_run_free(run);
        return false;
    }
    *out = run;
    return true;
}

bool pk_store_load(struct pk_store *store, int64_t id, struct pk_run **out, struct pk_error *err) {
    return load(store, id, read_whole, out, err);
}

bool pk_store_load_outline(struct pk_store *store, int64_t id, struct pk_run **out, struct pk_error *err) {
    int64_t has_totals;
    return pk_sql_int(store, "SELECT divisor FROM pk_measures WHERE run = ? AND id = 0", PK_VALUES(PK_INT(id)),
                      &has_totals, err) &&
           load(store, id, has_totals ? read_outline : read_whole, out, err);
}

bool pk_store_resume(struct pk_store *store, int64_t id, struct pk_run **out, struct pk_error *err) {
    return load(store, id, read_for_adding, out, err);
}
