/* V8's sampling heap profile (.heapprofile): a nested call tree of the bytes that were alive when it was taken. */
#include "base/containers/map.h"
#include "ingest/kit/importer.h"
#include "ingest/v8/frame.h"

enum { SELF_SIZE = PK_V8_PLACES, ID, CHILDREN, CHILD, SAMPLES, SAMPLE, SAMPLE_SIZE, SAMPLE_NODE };

static const struct pk_json_place places[] = {
    [PK_V8_NODE] = {PK_V8_DOCUMENT, PK_JSON_OBJECT, .key = "head"},
    PK_V8_FRAME_PLACES,
    [SELF_SIZE] = {PK_V8_NODE, PK_JSON_NUMBER, .key = "selfSize", .telltale = true},
    [ID] = {PK_V8_NODE, PK_JSON_INTEGER, .key = "id"},
    [CHILDREN] = {PK_V8_NODE, PK_JSON_ARRAY, .key = "children"},
    [CHILD] = {CHILDREN, PK_JSON_OBJECT, .same_as = PK_V8_NODE},
    [SAMPLES] = {PK_V8_DOCUMENT, PK_JSON_ARRAY, .key = "samples"},
    [SAMPLE] = {SAMPLES, PK_JSON_OBJECT, .key = NULL},
    [SAMPLE_SIZE] = {SAMPLE, PK_JSON_NUMBER, .key = "size"},
    [SAMPLE_NODE] = {SAMPLE, PK_JSON_INTEGER, .key = "nodeId", .telltale = true},
};

struct node {
    pk_weight self_size;
    uint32_t parent; /* an index of `nodes` */
    uint32_t function;
    pk_stack_id stack;
    uint32_t noise; /* an index of `noises` */
};

struct reader {
    struct pk_run *run;
    PK_VEC(struct node) nodes; /* item 0 stands for the parent of the head */
    uint32_t current;
    struct pk_v8_functions functions;
    struct pk_v8_function draft;
    bool has_sizes, has_samples;

    /* "samples" lists the same memory again, block by block. It only tells how far to trust each node's size. */
    PK_VEC(struct pk_noise) noises; /* item 0 is for no node */
    struct pk_map noise_of_id;
    uint32_t sample_noise;
    double sample_size;
};

static bool find_noise(struct reader *reader, int64_t node_id, uint32_t *noise, struct pk_error *err) {
    if ((*noise = pk_map_get(&reader->noise_of_id, (uint64_t)node_id)))
        return true;
    *noise = (uint32_t)reader->noises.count;
    if (*noise > PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u node ids, which is the limit", PK_MAX_FRAMES);
    return pk_vec_push(&reader->noises, PK_NO_NOISE, err) &&
           pk_map_set(&reader->noise_of_id, (uint64_t)node_id, *noise, err);
}

static bool begin(void *context, unsigned place, struct pk_error *err) {
    struct reader *reader = context;
    reader->has_samples |= place == SAMPLES;
    if (place != PK_V8_NODE)
        return true;
    if (reader->nodes.count > PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u nodes, which is the limit", PK_MAX_FRAMES);
    struct node node = {.parent = reader->current};
    reader->current = (uint32_t)reader->nodes.count;
    return pk_vec_push(&reader->nodes, node, err);
}

static bool end(void *context, unsigned place, const struct pk_json_value *value, struct pk_error *err) {
    struct reader *reader = context;
    struct node *node = &reader->nodes.items[reader->current];
    switch (place) {
    case PK_V8_NODE:
        reader->current = node->parent;
        return true;
    case SELF_SIZE:
        reader->has_sizes = true;
        node->self_size = value->number;
        return value->number >= 0 || pk_fail(err, PK_E_FORMAT, "\"selfSize\" is negative");
    case ID:
        return find_noise(reader, value->integer, &node->noise, err);
    case SAMPLE_SIZE:
        reader->sample_size = pk_weight_real(value->number);
        return true;
    case SAMPLE_NODE:
        return find_noise(reader, value->integer, &reader->sample_noise, err);
    case SAMPLE:
        /* The interval is not in the file, so take the variance of a block that was unlikely to be sampled. */
        if (reader->sample_noise)
            pk_noise_add(&reader->noises.items[reader->sample_noise],
                         (struct pk_noise){1, reader->sample_size * reader->sample_size});
        reader->sample_noise = 0;
        reader->sample_size = 0;
        return true;
    default:
        return pk_v8_function_take(&reader->functions, place, value, &reader->draft, &node->function, err);
    }
}

static const struct pk_json_format format = {places, PK_COUNT(places), .begin = begin, .end = end};

static bool add_samples(struct reader *reader, struct pk_error *err) {
    struct pk_run *run = reader->run;
    uint32_t live, sample;
    if (!reader->has_sizes)
        return pk_fail(err, PK_E_FORMAT, "it has no \"head\" with a \"selfSize\", so it is not a V8 heap profile");
    if (!pk_run_measure(run, "live", PK_UNIT_BYTES, reader->has_samples ? PK_SAMPLED : PK_UNKNOWN, &live, err))
        return false;
    for (size_t i = 1; i < reader->nodes.count; i++) {
        struct node *node = &reader->nodes.items[i];
        node->stack = reader->nodes.items[node->parent].stack;
        pk_frame_id frame = reader->functions.frames[node->function];
        if (frame && !pk_run_push(run, &node->stack, frame, err))
            return false;
        if (node->self_size &&
            (!pk_run_sample(run, node->stack, 0, &sample, err) ||
             !pk_run_add(run, sample, live, node->self_size, reader->noises.items[node->noise], err)))
            return false;
    }
    return true;
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.run = import->run, .functions.run = import->run};
    bool ok = pk_vec_extend(&reader.nodes, 1, err) && pk_vec_extend(&reader.noises, 1, err) &&
              pk_json_walk(&format, import->input, &reader, err) && pk_v8_functions_finish(&reader.functions, err) &&
              add_samples(&reader, err);
    pk_v8_functions_fini(&reader.functions);
    pk_vec_free(&reader.nodes);
    pk_vec_free(&reader.noises);
    pk_map_fini(&reader.noise_of_id);
    return ok;
}

const struct pk_importer pk_importer_v8_heap = {.name = "v8-heap",
                                                .description = "V8's .heapprofile (Node, Chrome)",
                                                .extensions = "heapprofile",
                                                .json = &format,
                                                .load = load};
