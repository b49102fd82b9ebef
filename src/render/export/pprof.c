/* pprof's profile.proto inside gzip. The numbers of the fields are those of that file. */
#include "render/export/export.h"

#define ZLIB_CONST
#include <zlib.h>

enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING };
enum { TIME = 9, DURATION, PERIOD_TYPE, PERIOD, COMMENT, DEFAULT_TYPE };
enum { WIRE_BYTES = 2, GZIP_WINDOW = 15 + 16, CHUNK_BYTES = 64 * 1024 };

struct mapping {
    pk_string_id module, build_id;
    uint64_t limit;
};

/* By node of the export: a location is a frame together with those inlined into it. */
struct step {
    uint32_t location; /* a node of `locations` */
    uint32_t caller;   /* the node below that location's frames */
};

struct writer {
    const struct pk_export *exported;
    const struct pk_run *run;
    struct pk_out *out;
    z_stream gzip;
    struct pk_out plain, message, inner; /* the file, and the two levels of messages in it */
    struct pk_strtab strings;
    struct pk_tree locations;
    struct step *steps;
    bool *used; /* by location */
    struct pk_map function_ids, mapping_ids;
    PK_VEC(struct mapping) mappings;
    struct pk_error *err;
    bool failed; /* sticky */
};

static void put_number(struct pk_out *out, unsigned field, uint64_t value) {
    if (!value)
        return;
    pk_out_varint(out, field << 3);
    pk_out_varint(out, value);
}

static void put_bytes(struct pk_out *out, unsigned field, struct pk_text bytes) {
    pk_out_varint(out, field << 3 | WIRE_BYTES);
    pk_out_varint(out, bytes.length);
    pk_out_bytes(out, bytes.at, bytes.length);
}

static void put_string(struct writer *writer, struct pk_out *out, unsigned field, const char *text) {
    uint32_t id = 0;
    writer->failed = writer->failed || !pk_strtab_intern(&writer->strings, pk_text_of(text), &id, writer->err);
    put_number(out, field, id);
}

static void compress_plain(struct writer *writer, int flush) {
    unsigned char chunk[CHUNK_BYTES];
    writer->failed = writer->failed || !pk_out_flush(&writer->plain, writer->err);
    writer->gzip.next_in = (const Bytef *)writer->plain.bytes.items;
    writer->gzip.avail_in = (uInt)writer->plain.bytes.count;
    do {
        writer->gzip.next_out = chunk;
        writer->gzip.avail_out = sizeof chunk;
        deflate(&writer->gzip, flush);
        pk_out_bytes(writer->out, chunk, sizeof chunk - writer->gzip.avail_out);
    } while (!writer->gzip.avail_out);
    pk_out_clear(&writer->plain);
}

static void end_inner(struct writer *writer, unsigned field) {
    writer->failed = writer->failed || !pk_out_flush(&writer->inner, writer->err);
    put_bytes(&writer->message, field, pk_out_text(&writer->inner));
    pk_out_clear(&writer->inner);
}

static void end_message(struct writer *writer, unsigned field) {
    writer->failed = writer->failed || !pk_out_flush(&writer->message, writer->err);
    put_bytes(&writer->plain, field, pk_out_text(&writer->message));
    pk_out_clear(&writer->message);
    if (writer->plain.bytes.count >= CHUNK_BYTES)
        compress_plain(writer, Z_NO_FLUSH);
}

static const char *type_name(const char *measure) {
    const char *name = pk_measure_type(measure)->pprof_name;
    return name ? name : measure;
}

static const char *unit_name(const char *unit) {
    return strcmp(unit, PK_UNIT_NS) == 0 ? "nanoseconds" : unit;
}

static void write_type(struct writer *writer, unsigned field, const char *type, const char *unit) {
    put_string(writer, &writer->message, 1, type);
    put_string(writer, &writer->message, 2, unit_name(unit));
    end_message(writer, field);
}

/* pprof merges only profiles with one period type, and services tell kinds of profiles by it. */
static void write_period(struct writer *writer) {
    const struct pk_export_measure *timed = NULL, *heap = NULL;
    for (size_t i = 0; i < writer->exported->measures.count; i++) {
        const struct pk_export_measure *measure = &writer->exported->measures.items[i];
        enum pk_measure_clock clock = pk_measure_type(measure->name)->clock;
        if (clock == PK_TIMES_CPU || (!timed && clock == PK_TIMES_WALL))
            timed = measure;
        else if (type_name(measure->name) != measure->name)
            heap = measure;
    }
    if (timed) {
        write_type(writer, PERIOD_TYPE, timed->name, timed->unit);
        if (timed->noise.observations && timed->total > 0)
            put_number(&writer->plain, PERIOD,
                       (uint64_t)pk_weight_round(timed->total * timed->divisor / timed->noise.observations));
    } else if (heap) {
        write_type(writer, PERIOD_TYPE, "space", PK_UNIT_BYTES);
        put_number(&writer->plain, PERIOD, heap->accuracy == PK_EXACT);
    }
}

static void write_header(struct writer *writer) {
    const struct pk_export *exported = writer->exported;
    for (size_t i = 0; i < exported->measures.count; i++)
        write_type(writer, SAMPLE_TYPE, type_name(exported->measures.items[i].name), exported->measures.items[i].unit);
    put_string(writer, &writer->plain, DEFAULT_TYPE, type_name(exported->measures.items[exported->chosen].name));
    write_period(writer);

    int64_t start_ns = 0;
    for (size_t i = 0; i < writer->run->profiles.count; i++) {
        const struct pk_profile *profile = &writer->run->profiles.items[i];
        if (profile->start_ns && (!start_ns || profile->start_ns < start_ns))
            start_ns = profile->start_ns;
    }
    put_number(&writer->plain, TIME, start_ns ? (uint64_t)start_ns + (uint64_t)exported->from_ns : 0);
    put_number(&writer->plain, DURATION, (uint64_t)exported->duration_ns);
    for (size_t i = 0; i < pk_notes_count(&exported->notes); i++)
        put_string(writer, &writer->plain, COMMENT, pk_notes_get(&exported->notes, i));
}

static bool find_locations(struct writer *writer, struct pk_error *err) {
    const struct pk_tree *stacks = &writer->exported->stacks;
    const struct pk_frame *frames = writer->run->frames.items;
    if (!pk_tree_init(&writer->locations, err) || !pk_array_new(writer->steps, pk_tree_size(stacks), err))
        return false;
    for (uint32_t i = 1; i < pk_tree_size(stacks); i++) {
        struct pk_node node = stacks->nodes.items[i];
        bool joins_parent = node.parent && frames[node.key].inlined &&
                            frames[node.key].module == frames[stacks->nodes.items[node.parent].key].module;
        writer->steps[i] = joins_parent ? writer->steps[node.parent] : (struct step){.caller = node.parent};
        if (!pk_tree_child(&writer->locations, &writer->steps[i].location, node.key, err))
            return false;
    }
    return pk_array_new(writer->used, pk_tree_size(&writer->locations), err);
}

static void write_label(struct writer *writer, const struct pk_label *label) {
    const char *key = pk_run_text(writer->run, label->key), *unit = pk_run_text(writer->run, label->unit);
    put_string(writer, &writer->inner, 1, key);
    if (label->is_number) {
        put_number(&writer->inner, 3, (uint64_t)label->number);
        /* pprof drops a zero that has no unit, and takes the key for a missing one. */
        put_string(writer, &writer->inner, 4, *unit || label->number ? unit_name(unit) : key);
    } else {
        put_string(writer, &writer->inner, 2, pk_run_text(writer->run, label->text));
    }
    end_inner(writer, 3);
}

/* Values are integers. Rounding the running sum instead of each keeps the total. */
static void write_samples(struct writer *writer) {
    const struct pk_export *exported = writer->exported;
    pk_weight sums[PK_MAX_MEASURES + 1] = {0};
    for (size_t i = 0; i < exported->rows.count && !writer->failed; i++) {
        struct pk_export_row row = exported->rows.items[i];
        for (uint32_t node = row.node; node; node = writer->steps[node].caller) {
            writer->used[writer->steps[node].location] = true;
            pk_out_varint(&writer->inner, writer->steps[node].location);
        }
        end_inner(writer, 1);
        for (size_t m = 0; m < exported->measures.count; m++) {
            int64_t before = pk_weight_round(sums[m]);
            sums[m] += exported->measures.items[m].weights.items[i];
            pk_out_varint(&writer->inner, (uint64_t)pk_weight_round(sums[m]) - (uint64_t)before);
        }
        end_inner(writer, 2);
        struct pk_labels labels = writer->run->label_sets.items[row.labels];
        for (size_t l = 0; l < labels.count; l++)
            write_label(writer, &labels.items[l]);
        end_message(writer, SAMPLE);
    }
}

/* Numbers keys from 1, in the order in which they come. */
static bool is_new(struct writer *writer, struct pk_map *ids, uint64_t key) {
    if (writer->failed || pk_map_get(ids, key))
        return false;
    writer->failed = !pk_map_set(ids, key, (uint32_t)ids->count + 1, writer->err);
    return !writer->failed;
}

/* A system name would make pprof strip the parameters, and merge overloads. */
static void write_function(struct writer *writer, const struct pk_frame *frame) {
    if (!is_new(writer, &writer->function_ids, pk_pair(frame->function, frame->file)))
        return;
    put_number(&writer->message, 1, writer->function_ids.count);
    put_string(writer, &writer->message, 2, pk_run_text(writer->run, frame->function));
    put_string(writer, &writer->message, 4, pk_run_text(writer->run, frame->file));
    end_message(writer, FUNCTION);
}

/* Each module is mapped at 0, so that an address is the frame's offset. Frames without a module share a nameless
 * mapping, or pprof would ask for their binary. */
static uint32_t mapping_of(struct writer *writer, const struct pk_frame *frame) {
    uint64_t key = pk_pair(frame->module, frame->build_id);
    if (is_new(writer, &writer->mapping_ids, key))
        writer->failed =
            !pk_vec_push(&writer->mappings, ((struct mapping){frame->module, frame->build_id, 0}), writer->err);
    uint32_t id = writer->failed ? 0 : pk_map_get(&writer->mapping_ids, key);
    if (id && frame->offset >= writer->mappings.items[id - 1].limit)
        writer->mappings.items[id - 1].limit = frame->offset + (frame->offset < UINT64_MAX);
    return id;
}

static void write_location(struct writer *writer, uint32_t id) {
    const struct pk_node *nodes = writer->locations.nodes.items;
    const struct pk_frame *frames = writer->run->frames.items;
    for (uint32_t at = id; at; at = nodes[at].parent)
        write_function(writer, &frames[nodes[at].key]);
    put_number(&writer->message, 1, id);
    put_number(&writer->message, 2, mapping_of(writer, &frames[nodes[id].key]));
    put_number(&writer->message, 3, frames[nodes[id].key].offset);
    for (uint32_t at = id; at; at = nodes[at].parent) {
        const struct pk_frame *frame = &frames[nodes[at].key];
        put_number(&writer->inner, 1, pk_map_get(&writer->function_ids, pk_pair(frame->function, frame->file)));
        put_number(&writer->inner, 2, frame->line);
        end_inner(writer, 4);
    }
    end_message(writer, LOCATION);
}

static bool is_program(const char *module) {
    const char *name = pk_base_name(module), *suffix = strstr(name, ".so");
    return *name && *name != '[' && !(suffix && (!suffix[3] || suffix[3] == '.'));
}

/* pprof takes the first mapping for the program's. */
static void map_program(struct writer *writer) {
    for (uint32_t id = 1; id < pk_tree_size(&writer->locations) && !writer->mappings.count; id++) {
        const struct pk_frame *frame = &writer->run->frames.items[writer->locations.nodes.items[id].key];
        if (writer->used[id] && is_program(pk_run_text(writer->run, frame->module)))
            mapping_of(writer, frame);
    }
}

static void write_tables(struct writer *writer) {
    map_program(writer);
    for (uint32_t id = 1; id < pk_tree_size(&writer->locations); id++)
        if (writer->used[id])
            write_location(writer, id);
    for (size_t i = 0; i < writer->mappings.count; i++) {
        struct mapping mapping = writer->mappings.items[i];
        put_number(&writer->message, 1, i + 1);
        put_number(&writer->message, 3, mapping.limit);
        put_string(writer, &writer->message, 5, pk_run_text(writer->run, mapping.module));
        put_string(writer, &writer->message, 6, pk_run_text(writer->run, mapping.build_id));
        /* has_functions to has_inline_frames, so that pprof does not look for the binary. */
        for (unsigned field = 7; field <= 10; field++)
            put_number(&writer->message, field, true);
        end_message(writer, MAPPING);
    }
    for (uint32_t id = 0; id < pk_strtab_size(&writer->strings); id++) {
        pk_out_string(&writer->message, pk_strtab_get(&writer->strings, id));
        end_message(writer, STRING);
    }
}

bool pk_render_pprof(struct pk_out *out, const struct pk_export *exported, struct pk_error *err) {
    struct writer writer = {.exported = exported, .run = exported->run, .out = out, .err = err};
    if (deflateInit2(&writer.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return pk_fail_memory(err);
    writer.failed = !find_locations(&writer, err);
    if (!writer.failed) {
        write_header(&writer);
        write_samples(&writer);
        write_tables(&writer);
        compress_plain(&writer, Z_FINISH);
    }
    deflateEnd(&writer.gzip);
    pk_out_fini(&writer.plain);
    pk_out_fini(&writer.message);
    pk_out_fini(&writer.inner);
    pk_strtab_fini(&writer.strings);
    pk_tree_fini(&writer.locations);
    free(writer.steps);
    free(writer.used);
    pk_map_fini(&writer.function_ids);
    pk_map_fini(&writer.mapping_ids);
    pk_vec_free(&writer.mappings);
    return !writer.failed;
}
