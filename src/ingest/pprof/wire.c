#include "ingest/pprof/wire.h"

#include "base/containers/tree_paths.h"
#include "base/io/cursor.h"
#include "base/limits.h"
#include "base/task.h"

#include <inttypes.h>

enum wire { VARINT = 0, FIXED64 = 1, BYTES = 2, FIXED32 = 5 };
enum { LONGEST_HEADER = 20, BATCH_KEYS = 1 << 16 };
#define FIRST_LARGE_KEY ((uint32_t)1 << 31)

/* The fields of the message Profile. */
enum {
    SAMPLE_TYPE = 1,
    SAMPLE,
    MAPPING,
    LOCATION,
    FUNCTION,
    STRING,
    DROP_FRAMES,
    KEEP_FRAMES,
    TIME,
    DURATION,
    PERIOD_TYPE,
    PERIOD,
    COMMENT,
    DEFAULT_TYPE,
};

struct field {
    uint64_t number, value; /* `value` is the length of anything but a varint */
    enum wire wire;
    struct pk_cursor body;
};

/* The stacks of consecutive samples. One batch is put into the tree while the next is read. */
struct batch {
    struct pk_path_inserter *inserter;
    size_t first_sample;
    PK_VEC(uint32_t) keys;
    PK_VEC(struct pk_path) paths;
};

struct reader {
    struct pk_pprof *file;
    PK_VEC(struct pk_pprof_label) labels;
    struct batch batches[2], *filling, *placing;
    struct pk_task task; /* owns `placing` and the file's tree */
};

static inline void read_header(struct pk_cursor *cur, struct field *field) {
    uint64_t tag = pk_cursor_varint(cur);
    field->number = tag >> 3;
    field->wire = tag & 7;
    if (field->wire == VARINT || field->wire == BYTES)
        field->value = pk_cursor_varint(cur);
    else
        field->value = field->wire == FIXED64 ? 8 : 4;
    if (!field->number || (field->wire > BYTES && field->wire != FIXED32))
        pk_cursor_fail(cur);
}

static uint64_t body_bytes(const struct field *field) {
    return field->wire == VARINT ? 0 : field->value;
}

/* False at the end of the message, and if it is malformed. */
static inline bool next_field(struct pk_cursor *cur, struct field *field) {
    if (!pk_cursor_left(cur))
        return false;
    read_header(cur, field);
    field->body = pk_cursor_sub(cur, body_bytes(field));
    return pk_cursor_ok(cur);
}

static bool check(const struct pk_cursor *cur, const char *what, struct pk_error *err) {
    return pk_cursor_ok(cur) || pk_fail(err, PK_E_FORMAT, "a %s is malformed", what);
}

/* Reads a message whose first `count` fields are integers. */
static bool read_numbers(struct pk_cursor cur, uint64_t *numbers, size_t count, const char *what,
                         struct pk_error *err) {
    memset(numbers, 0, count * sizeof *numbers);
    for (struct field field; next_field(&cur, &field);)
        if (field.number <= count && field.wire == VARINT)
            numbers[field.number - 1] = field.value;
    return check(&cur, what, err);
}

bool pk_pprof_sniff(struct pk_text head) {
    struct pk_cursor cur = pk_cursor_over(head, 0);
    struct field field;
    while (next_field(&cur, &field)) {
        bool is_message = field.number <= STRING || field.number == PERIOD_TYPE;
        if (field.number <= PERIOD && field.wire != (is_message ? BYTES : VARINT))
            return false;
        if (field.number == STRING && !field.value)
            return true;
        /* Every message starts with field 1 or 2, whose tags hardly occur in text. */
        struct field inner;
        if (is_message && field.number != STRING && next_field(&field.body, &inner) && inner.number <= 2) {
            while (next_field(&field.body, &inner)) {
            }
            return pk_cursor_ok(&field.body);
        }
    }
    return false;
}

bool pk_pprof_location_key(struct pk_pprof *file, uint64_t id, uint32_t *key, struct pk_error *err) {
    *key = id < FIRST_LARGE_KEY ? (uint32_t)id : pk_map_get(&file->large_ids, id);
    if (*key || !id)
        return true;
    if (file->large_ids.count == PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u locations, which is the limit", PK_MAX_FRAMES);
    *key = FIRST_LARGE_KEY + (uint32_t)file->large_ids.count;
    return pk_map_set(&file->large_ids, id, *key, err);
}

static bool check_limit(size_t count, size_t most, const char *what, struct pk_error *err) {
    return count <= most || pk_fail(err, PK_E_LIMIT, "more than %zu %s, which is the limit", most, what);
}

static bool fail_past_limit(struct pk_error *err) {
    return pk_fail(err, PK_E_LIMIT, "a sample is past the limit of %d frames, %d values or %d labels", PK_MAX_DEPTH,
                   PK_MAX_MEASURES, PK_MAX_LABELS);
}

static bool add_location(struct reader *reader, uint64_t id, struct pk_error *err) {
    uint32_t key;
    return pk_pprof_location_key(reader->file, id, &key, err) && pk_vec_push(&reader->filling->keys, key, err);
}

/* A repeated integer is either packed, or a field for each. The batch's keys may grow up to `most`. */
static bool read_locations(struct reader *reader, struct field *field, size_t most, struct pk_error *err) {
    enum { LONGEST_VARINT = 10 };
    struct batch *batch = reader->filling;
    struct pk_cursor *ids = &field->body;
    if (field->wire == VARINT && !add_location(reader, field->value, err))
        return false;
    if (pk_cursor_left(ids) > (size_t)PK_MAX_DEPTH * LONGEST_VARINT)
        return fail_past_limit(err);
    if (!pk_vec_reserve(&batch->keys, batch->keys.count + pk_cursor_left(ids) + 1, err))
        return false;
    /* A short id is below FIRST_LARGE_KEY, and so is its own key. */
    batch->keys.count += pk_cursor_short_varints(ids, batch->keys.items + batch->keys.count);
    while (pk_cursor_left(ids))
        if (!add_location(reader, pk_cursor_varint(ids), err))
            return false;
    return batch->keys.count <= most || fail_past_limit(err);
}

static bool read_values(struct pk_pprof *file, struct field *field, size_t most, struct pk_error *err) {
    bool ok = field->wire != VARINT || pk_vec_push(&file->values, (int64_t)field->value, err);
    while (ok && pk_cursor_left(&field->body) && file->values.count <= most)
        ok = pk_vec_push(&file->values, (int64_t)pk_cursor_varint(&field->body), err);
    return ok && (file->values.count <= most || fail_past_limit(err));
}

static bool read_label(struct reader *reader, const struct field *field, struct pk_error *err) {
    uint64_t n[4];
    if (reader->labels.count == PK_MAX_LABELS)
        return fail_past_limit(err);
    return read_numbers(field->body, n, PK_COUNT(n), "label", err) &&
           pk_vec_push(&reader->labels, ((struct pk_pprof_label){n[0], n[1], n[2], n[3]}), err);
}

/* Adds the stack to the batch and the values to the file's, and leaves the labels in the reader. */
static bool read_sample_fields(struct reader *reader, struct pk_text body, struct pk_error *err) {
    struct pk_cursor cur = pk_cursor_over(body, 0);
    struct batch *batch = reader->filling;
    size_t first_key = batch->keys.count, first_value = reader->file->values.count;
    reader->labels.count = 0;
    for (struct field field; next_field(&cur, &field);)
        if ((field.number == 1 && !read_locations(reader, &field, first_key + PK_MAX_DEPTH, err)) ||
            (field.number == 2 && !read_values(reader->file, &field, first_value + PK_MAX_MEASURES, err)) ||
            (field.number == 3 && !read_label(reader, &field, err)) || !check(&field.body, "sample", err))
            return false;
    return check(&cur, "sample", err) &&
           pk_vec_push(&batch->paths, ((struct pk_path){.left = (uint32_t)(batch->keys.count - first_key)}), err);
}

static bool place_batch(void *context, struct pk_error *err) {
    struct batch *batch = context;
    for (size_t i = 0, start = 0; i < batch->paths.count; start += batch->paths.items[i++].left)
        batch->paths.items[i].keys = batch->paths.items[i].left ? batch->keys.items + start : NULL;
    return pk_insert_paths(batch->inserter, batch->paths.items, batch->paths.count, err);
}

/* Gives the samples of the batch that was being placed their nodes, and starts on the one that was being filled. */
static bool swap_batches(struct reader *reader, struct pk_error *err) {
    struct batch *placed = reader->placing;
    if (!pk_task_finish(&reader->task, true, err))
        return false;
    for (size_t i = 0; i < placed->paths.count; i++)
        reader->file->samples.items[placed->first_sample + i].node = placed->paths.items[i].node;
    placed->keys.count = placed->paths.count = 0;
    placed->first_sample = reader->file->samples.count;
    reader->placing = reader->task.context = reader->filling;
    reader->filling = placed;
    pk_task_start(&reader->task, reader->placing->keys.count >= BATCH_KEYS);
    return true;
}

static bool read_sample(struct reader *reader, struct pk_text body, struct pk_error *err) {
    struct pk_pprof *file = reader->file;
    size_t first_value = file->values.count;
    bool is_batch_full = reader->filling->keys.count + reader->filling->paths.count >= 2 * BATCH_KEYS;
    if ((is_batch_full && !swap_batches(reader, err)) || !read_sample_fields(reader, body, err))
        return false;
    size_t values = file->values.count - first_value;
    if (!file->samples.count)
        file->value_count = values;
    if (values != file->value_count)
        return pk_fail(err, PK_E_FORMAT, "a sample has %zu values, but those before it have %zu", values,
                       file->value_count);
    if (!check_limit(file->samples.count + 1, PK_MAX_SAMPLES, "samples", err) ||
        !check_limit(first_value, 4 * (size_t)PK_MAX_SAMPLES, "values in all", err) ||
        !check_limit(file->label_sets.bytes, PK_MAX_TEXT_BYTES, "bytes of labels", err))
        return false;
    uint32_t set = 0;
    struct pk_text labels = {(const char *)reader->labels.items, reader->labels.count * sizeof *reader->labels.items};
    return (!labels.length || pk_strtab_intern(&file->label_sets, labels, &set, err)) &&
           pk_vec_push(&file->samples,
                       ((struct pk_pprof_sample){.labels = set, .position = (uint32_t)file->samples.count}), err);
}

static bool read_location(struct pk_pprof *file, struct pk_cursor cur, struct pk_error *err) {
    uint64_t n[3];
    if (!read_numbers(cur, n, 3, "location", err))
        return false;
    struct pk_pprof_location location = {.id = n[0], .mapping = n[1], .address = n[2], .first_line = file->lines.count};
    for (struct field field; next_field(&cur, &field) && file->lines.count <= PK_MAX_FRAMES;)
        if (field.number == 4 && (!read_numbers(field.body, n, 2, "line", err) ||
                                  !pk_vec_push(&file->lines, ((struct pk_pprof_line){n[0], n[1]}), err)))
            return false;
    location.line_count = file->lines.count - location.first_line;
    return pk_vec_push(&file->locations, location, err);
}

static bool read_message(struct pk_pprof *file, uint64_t number, struct pk_text body, struct pk_error *err) {
    struct pk_cursor cur = pk_cursor_over(body, 0);
    uint64_t n[6];
    switch (number) {
    case SAMPLE_TYPE:
        return read_numbers(cur, n, 2, "sample type", err) &&
               pk_vec_push(&file->types, ((struct pk_pprof_type){n[0], n[1]}), err);
    case MAPPING:
        return read_numbers(cur, n, 6, "mapping", err) &&
               pk_vec_push(&file->mappings, ((struct pk_pprof_mapping){n[0], n[1], n[2], n[3], n[4], n[5]}), err);
    case LOCATION:
        return read_location(file, cur, err);
    case FUNCTION:
        return read_numbers(cur, n, 4, "function", err) &&
               pk_vec_push(&file->functions, ((struct pk_pprof_function){n[0], n[1], n[2], n[3]}), err);
    case STRING:
        return pk_strtab_append(&file->strings, body, err);
    case PERIOD_TYPE:
        if (!read_numbers(cur, n, 2, "period type", err))
            return false;
        file->period_type = (struct pk_pprof_type){n[0], n[1]};
        return true;
    default:
        return true;
    }
}

static bool read_comments(struct pk_pprof *file, const struct field *field, struct pk_text body, struct pk_error *err) {
    enum { MOST_COMMENTS = 100 };
    if (field->wire == VARINT)
        return file->comments.count == MOST_COMMENTS || pk_vec_push(&file->comments, field->value, err);
    struct pk_cursor cur = pk_cursor_over(body, 0);
    while (field->wire == BYTES && pk_cursor_left(&cur) && file->comments.count < MOST_COMMENTS) {
        uint64_t index = pk_cursor_varint(&cur);
        if (!pk_vec_push(&file->comments, index, err))
            return false;
    }
    return true;
}

static bool read_field(struct reader *reader, const struct field *field, struct pk_text body, struct pk_error *err) {
    if (field->number == SAMPLE && field->wire == BYTES)
        return read_sample(reader, body, err);
    struct pk_pprof *file = reader->file;
    uint64_t *numbers[] = {
        [DROP_FRAMES] = &file->drop_frames, [KEEP_FRAMES] = &file->keep_frames, [TIME] = &file->time_ns,
        [DURATION] = &file->duration_ns,    [PERIOD] = &file->period,           [DEFAULT_TYPE] = &file->default_type};
    if (field->number == TIME && file->time_ns)
        return pk_fail(err, PK_E_FORMAT, "a second profile starts here; import the two as separate files");
    if (field->wire == VARINT && field->number < PK_COUNT(numbers) && numbers[field->number])
        *numbers[field->number] = field->value;
    if (field->wire == BYTES && !read_message(file, field->number, body, err))
        return false;
    return (field->number != COMMENT || read_comments(file, field, body, err)) &&
           check_limit(file->types.count, PK_MAX_MEASURES, "sample types", err) &&
           check_limit(file->mappings.count, PK_MAX_FRAMES, "mappings", err) &&
           check_limit(file->locations.count, PK_MAX_FRAMES, "locations", err) &&
           check_limit(file->lines.count, PK_MAX_FRAMES, "lines", err) &&
           check_limit(file->functions.count, PK_MAX_FRAMES, "functions", err) &&
           check_limit(file->strings.texts.count, 2 * (size_t)PK_MAX_FRAMES, "strings", err) &&
           check_limit(file->strings.bytes, PK_MAX_TEXT_BYTES, "bytes of strings", err);
}

/* Makes the next field of the stream available. `field->number` is 0 at the end. */
static bool stream_field(struct pk_input *input, struct field *field, struct pk_text *body, struct pk_error *err) {
    struct pk_text bytes;
    field->number = 0;
    if (!pk_input_peek(input, LONGEST_HEADER, &bytes, err))
        return false;
    if (!bytes.length)
        return true;
    struct pk_cursor cur = pk_cursor_over(bytes, 0);
    read_header(&cur, field);
    if (!pk_cursor_ok(&cur))
        return pk_fail(err, PK_E_FORMAT, "%s",
                       bytes.length < LONGEST_HEADER ? "the file is truncated"
                                                     : "this is not a field of a pprof profile");
    size_t header = pk_cursor_used(&cur);
    if (body_bytes(field) > PK_MAX_RECORD_BYTES)
        return pk_fail(err, PK_E_LIMIT, "a record is longer than %zu MiB, which is the limit",
                       PK_MAX_RECORD_BYTES >> 20);
    size_t length = header + body_bytes(field);
    if (bytes.length < length && !pk_input_peek(input, length, &bytes, err))
        return false;
    if (bytes.length < length)
        return pk_fail(err, PK_E_FORMAT, "the file is truncated inside a record");
    *body = pk_text_between(bytes.at + header, bytes.at + length);
    pk_input_skip(input, length);
    return true;
}

/* Writers list samples in hash order. Depth first, every later pass over the run is several times faster. */
static bool sort_samples(struct pk_pprof *file, struct pk_error *err) {
    uint32_t *ids = NULL, *starts = NULL;
    struct pk_pprof_sample *samples = file->samples.items, *sorted = NULL;
    bool ok = pk_tree_sort(&file->stacks, &ids, err) && pk_array_new(starts, file->stacks.nodes.count + 1, err) &&
              pk_array_new(sorted, file->samples.count, err);
    if (ok) {
        for (size_t i = 0; i < file->samples.count; i++) {
            samples[i].node = ids[samples[i].node];
            starts[samples[i].node + 1]++;
        }
        for (size_t node = 1; node < file->stacks.nodes.count; node++)
            starts[node] += starts[node - 1];
        for (size_t i = 0; i < file->samples.count; i++)
            sorted[starts[samples[i].node]++] = samples[i];
        file->samples.items = sorted;
        file->samples.capacity = file->samples.count;
        free(samples);
    }
    free(ids);
    free(starts);
    return ok;
}

bool pk_pprof_read(struct pk_input *input, struct pk_pprof *out, struct pk_error *err) {
    struct pk_path_inserter inserter = {.tree = &out->stacks};
    struct reader reader = {.file = out,
                            .batches = {{.inserter = &inserter}, {.inserter = &inserter}},
                            .task = {.work = place_batch, .ok = true}};
    reader.filling = &reader.batches[0];
    reader.placing = &reader.batches[1];
    bool ok = pk_tree_init(&out->stacks, err);
    for (struct field field = {.number = 1}; ok && field.number;) {
        uint64_t offset = pk_input_offset(input);
        struct pk_text body = {0};
        ok = (stream_field(input, &field, &body, err) && (!field.number || read_field(&reader, &field, body, err))) ||
             pk_wrap(err, "byte %" PRIu64, offset);
    }
    for (size_t i = 0; i < PK_COUNT(reader.batches); i++)
        ok = ok && swap_batches(&reader, err);
    pk_task_wait(&reader.task);
    pk_path_inserter_fini(&inserter);
    for (size_t i = 0; i < PK_COUNT(reader.batches); i++) {
        pk_vec_free(&reader.batches[i].keys);
        pk_vec_free(&reader.batches[i].paths);
    }
    pk_vec_free(&reader.labels);
    return ok && sort_samples(out, err);
}

void pk_pprof_fini(struct pk_pprof *file) {
    pk_vec_free(&file->types);
    pk_vec_free(&file->comments);
    pk_vec_free(&file->samples);
    pk_vec_free(&file->values);
    pk_tree_fini(&file->stacks);
    pk_strtab_fini(&file->label_sets);
    pk_vec_free(&file->mappings);
    pk_vec_free(&file->locations);
    pk_vec_free(&file->lines);
    pk_vec_free(&file->functions);
    pk_strtab_fini(&file->strings);
    pk_map_fini(&file->large_ids);
    pk_vec_free(&file->interned);
}

bool pk_pprof_text(const struct pk_pprof *file, uint64_t index, struct pk_text *text, struct pk_error *err) {
    if (index >= file->strings.texts.count)
        return pk_fail(err, PK_E_FORMAT, "string %" PRIu64 " is missing, so the file is truncated or damaged", index);
    *text = file->strings.texts.items[index];
    return true;
}

bool pk_pprof_string(struct pk_pprof *file, uint64_t index, struct pk_run *run, pk_string_id *id,
                     struct pk_error *err) {
    struct pk_text text;
    if (!pk_pprof_text(file, index, &text, err) || !pk_vec_extend(&file->interned, file->strings.texts.count, err))
        return false;
    if (!file->interned.items[index] && !pk_run_string(run, text, &file->interned.items[index], err))
        return false;
    *id = file->interned.items[index];
    return true;
}
