/* speedscope's own JSON, with sampled profiles. */
#include "render/export/export.h"
#include "render/json.h"
#include "report/query/exact_calls.h"

struct writer {
    const struct pk_export *exported;
    struct pk_json json;
    uint32_t *numbers; /* by name: one more than its index among the frames, or 0 if no stack has it */
    uint32_t *path;
    bool is_estimated; /* then frame 0 says so */
};

static void write_frames(struct writer *writer) {
    const struct pk_export *exported = writer->exported;
    struct pk_json *json = &writer->json;
    uint32_t count = writer->is_estimated;
    pk_json_open(json, "shared", '{');
    pk_json_open(json, "frames", '[');
    if (writer->is_estimated) {
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "name", PK_ESTIMATED_ROOT);
        pk_json_close(json, '}');
    }
    for (size_t i = 0; i < exported->rows.count; i++) {
        for (size_t depth = pk_export_path(exported, exported->rows.items[i].node, writer->path); depth--;) {
            uint32_t name = writer->path[depth];
            if (writer->numbers[name])
                continue;
            writer->numbers[name] = ++count;
            pk_json_open(json, NULL, '{');
            pk_json_string(json, "name", pk_strtab_get(&exported->names, name));
            if (exported->files.items[name])
                pk_json_string(json, "file", pk_run_text(exported->run, exported->files.items[name]));
            pk_json_close(json, '}');
        }
    }
    pk_json_close(json, ']');
    pk_json_close(json, '}');
}

static const char *unit_name(const char *unit) {
    return strcmp(unit, PK_UNIT_NS) == 0 ? "nanoseconds" : strcmp(unit, PK_UNIT_BYTES) == 0 ? "bytes" : "none";
}

static void write_profile(struct writer *writer, size_t first, size_t end) {
    const struct pk_export *exported = writer->exported;
    const struct pk_export_measure *measure = &exported->measures.items[0];
    struct pk_json *json = &writer->json;
    uint32_t label = first < end ? exported->rows.items[first].labels : 0;
    pk_weight total = 0;
    pk_json_open(json, NULL, '{');
    pk_json_string(json, "type", "sampled");
    pk_json_string(json, "name", label ? pk_strtab_get(&exported->names, label) : measure->name);
    pk_json_string(json, "unit", unit_name(measure->unit));
    pk_json_open(json, "samples", '[');
    for (size_t i = first; i < end; i++) {
        pk_json_key(json, NULL);
        pk_out_string(json->out, writer->is_estimated ? "[0," : "[");
        for (size_t depth = pk_export_path(exported, exported->rows.items[i].node, writer->path); depth--;) {
            pk_out_uint(json->out, writer->numbers[writer->path[depth]] - 1);
            pk_out_char(json->out, depth ? ',' : ']');
        }
    }
    pk_json_close(json, ']');
    pk_json_open(json, "weights", '[');
    for (size_t i = first; i < end; i++) {
        pk_json_key(json, NULL);
        pk_weight_write(json->out, measure->weights.items[i]);
        total += measure->weights.items[i];
    }
    pk_json_close(json, ']');
    pk_json_int(json, "startValue", 0);
    pk_json_key(json, "endValue");
    pk_weight_write(json->out, total);
    pk_json_close(json, '}');
}

static void write_file(struct writer *writer) {
    const struct pk_export *exported = writer->exported;
    struct pk_json *json = &writer->json;
    pk_json_open(json, NULL, '{');
    pk_json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    pk_json_string(json, "exporter", "profkit@" PK_VERSION);
    pk_json_string(json, "name", pk_run_text(exported->run, exported->run->name));
    /* Ours: a unit alone does not tell `cpu` from `wall`. */
    pk_json_string(json, "measure", exported->measures.items[0].name);
    write_frames(writer);
    pk_json_open(json, "profiles", '[');
    size_t end = 0;
    do {
        size_t first = end;
        while (end < exported->rows.count && exported->rows.items[end].labels == exported->rows.items[first].labels)
            end++;
        write_profile(writer, first, end);
    } while (end < exported->rows.count);
    pk_json_close(json, ']');
    pk_json_close(json, '}');
}

bool pk_render_speedscope(struct pk_out *out, const struct pk_export *exported, struct pk_error *err) {
    struct writer writer = {.exported = exported, .json = {.out = out, .in_script = true}};
    writer.is_estimated = pk_notes_say_estimated(&exported->notes);
    bool ok = pk_array_new(writer.numbers, pk_strtab_size(&exported->names), err) &&
              pk_array_new(writer.path, PK_MAX_DEPTH, err);
    if (ok)
        write_file(&writer);
    free(writer.numbers);
    free(writer.path);
    return ok;
}
