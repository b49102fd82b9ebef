/* V8's CPU profile (.cpuprofile): a call tree, and the node that was running at each tick. */
#include "base/containers/map.h"
#include "ingest/kit/importer.h"
#include "ingest/v8/frame.h"
#include "model/events/events.h"

#include <inttypes.h>

static const struct pk_note_kind has_idle = {
    "v8.has-idle", PK_NOTE_CAUTION,
    .wording = "V8 samples elapsed time, so the total holds {ns} of (idle). --ignore='^\\(idle\\)$' leaves that out."};

enum { NODES = PK_V8_PLACES, ID, PARENT, HITS, CHILDREN, CHILD, START, END, SAMPLES, SAMPLE, DELTAS, DELTA };

static const struct pk_json_place places[] = {
    [NODES] = {PK_V8_DOCUMENT, PK_JSON_ARRAY, .key = "nodes"},
    [PK_V8_NODE] = {NODES, PK_JSON_OBJECT, .key = NULL},
    PK_V8_FRAME_PLACES,
    [ID] = {PK_V8_NODE, PK_JSON_INTEGER, .key = "id"},
    [PARENT] = {PK_V8_NODE, PK_JSON_INTEGER, .key = "parent"},
    [HITS] = {PK_V8_NODE, PK_JSON_INTEGER, .key = "hitCount"},
    [CHILDREN] = {PK_V8_NODE, PK_JSON_ARRAY, .key = "children"},
    [CHILD] = {CHILDREN, PK_JSON_INTEGER, .key = NULL},
    [START] = {PK_V8_DOCUMENT, PK_JSON_NUMBER, .key = "startTime"},
    [END] = {PK_V8_DOCUMENT, PK_JSON_NUMBER, .key = "endTime"},
    [SAMPLES] = {PK_V8_DOCUMENT, PK_JSON_ARRAY, .key = "samples"},
    [SAMPLE] = {SAMPLES, PK_JSON_INTEGER, .telltale = true},
    [DELTAS] = {PK_V8_DOCUMENT, PK_JSON_ARRAY, .key = "timeDeltas", .telltale = true},
    [DELTA] = {DELTAS, PK_JSON_NUMBER, .key = NULL},
};

/* A node exists from the first mention of its id. Nodes name each other by index; item 0 is above the root. */
struct node {
    int64_t id, hits;
    uint32_t parent;
    pk_frame_id frame;
    pk_stack_id stack;
    pk_labels_id labels;
    enum { MENTIONED, DEFINED, ON_PATH, PLACED } state;
};

struct tick {
    int64_t time_ns;
    uint32_t node, order;
};

struct reader {
    struct pk_run *run;
    PK_VEC(struct node) nodes;
    struct pk_map node_of_id;
    struct node draft; /* the one being read */
    uint32_t draft_index;
    struct pk_frame frame;
    PK_VEC(uint32_t) kin; /* the draft's children; later, a path towards the root */
    PK_VEC(struct tick) ticks;
    size_t sample_count, delta_count;
    pk_weight start_us, end_us, now_us;
    uint32_t cpu, samples;
    pk_labels_id idle;
};

static bool to_ns(pk_weight time_us, int64_t *time_ns, struct pk_error *err) {
    *time_ns = pk_weight_round(time_us * 1000);
    return pk_weight_abs(time_us * 1000) < PK_WEIGHT_MAX ||
           pk_fail(err, PK_E_LIMIT, "a time in nanoseconds would overflow 64 bits");
}

static bool find_node(struct reader *reader, int64_t id, uint32_t *index, struct pk_error *err) {
    if ((*index = pk_map_get(&reader->node_of_id, (uint64_t)id)))
        return true;
    *index = (uint32_t)reader->nodes.count;
    if (*index > PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u nodes, which is the limit", PK_MAX_FRAMES);
    return pk_vec_push(&reader->nodes, (struct node){.id = id}, err) &&
           pk_map_set(&reader->node_of_id, (uint64_t)id, *index, err);
}

static bool set_parent(struct node *node, uint32_t parent, struct pk_error *err) {
    if (node->parent && node->parent != parent)
        return pk_fail(err, PK_E_FORMAT, "node %" PRId64 " has two parents", node->id);
    node->parent = parent;
    return true;
}

static bool define_node(struct reader *reader, struct pk_error *err) {
    if (!reader->draft_index)
        return pk_fail(err, PK_E_FORMAT, "a node has no \"id\"");
    struct node *node = &reader->nodes.items[reader->draft_index];
    if (node->state != MENTIONED)
        return pk_fail(err, PK_E_FORMAT, "two nodes have the id %" PRId64, node->id);
    node->state = DEFINED;
    node->frame = reader->draft.frame;
    node->hits = reader->draft.hits;
    for (size_t i = 0; i < reader->kin.count; i++)
        if (!set_parent(&reader->nodes.items[reader->kin.items[i]], reader->draft_index, err))
            return false;
    return !reader->draft.parent || set_parent(node, reader->draft.parent, err);
}

/* "samples" and "timeDeltas" fill the same ticks, in either order. */
static bool reach_tick(struct reader *reader, size_t index, struct pk_error *err) {
    if (index == PK_MAX_SAMPLES)
        return pk_fail(err, PK_E_LIMIT, "more than %u samples, which is the limit", PK_MAX_SAMPLES);
    return index < reader->ticks.count || pk_vec_push(&reader->ticks, (struct tick){.order = (uint32_t)index}, err);
}

static bool begin(void *context, unsigned place, struct pk_error *err) {
    (void)err;
    struct reader *reader = context;
    if (place == PK_V8_NODE) {
        reader->draft = (struct node){0};
        reader->draft_index = 0;
        reader->kin.count = 0;
    }
    return true;
}

static bool end(void *context, unsigned place, const struct pk_json_value *value, struct pk_error *err) {
    struct reader *reader = context;
    uint32_t child;
    switch (place) {
    case PK_V8_NODE:
        return define_node(reader, err);
    case ID:
        return find_node(reader, value->integer, &reader->draft_index, err);
    case PARENT:
        return find_node(reader, value->integer, &reader->draft.parent, err);
    case HITS:
        reader->draft.hits = value->integer;
        return value->integer >= 0 || pk_fail(err, PK_E_FORMAT, "\"hitCount\" is negative");
    case CHILD:
        if (reader->kin.count == PK_MAX_FRAMES)
            return pk_fail(err, PK_E_LIMIT, "a node has more than %u children, which is the limit", PK_MAX_FRAMES);
        return find_node(reader, value->integer, &child, err) && pk_vec_push(&reader->kin, child, err);
    case START:
        reader->start_us = value->number;
        return true;
    case END:
        reader->end_us = value->number;
        return true;
    case SAMPLE:
        return reach_tick(reader, reader->sample_count, err) &&
               find_node(reader, value->integer, &reader->ticks.items[reader->sample_count++].node, err);
    case DELTA:
        reader->now_us += value->number;
        return reach_tick(reader, reader->delta_count, err) &&
               to_ns(reader->now_us, &reader->ticks.items[reader->delta_count++].time_ns, err);
    default:
        return pk_v8_frame_take(reader->run, place, value, &reader->frame, &reader->draft.frame, err);
    }
}

static const struct pk_json_format format = {places, PK_COUNT(places), .begin = begin, .end = end};

static bool place_node(struct reader *reader, struct node *node, struct pk_error *err) {
    struct pk_run *run = reader->run;
    node->state = PLACED;
    node->stack = reader->nodes.items[node->parent].stack;
    if (!node->frame)
        return true;
    const char *name = pk_run_text(run, run->frames.items[node->frame].function);
    if (strcmp(name, "(garbage collector)") == 0 &&
        !pk_run_set_label(run, &node->labels, PK_LABEL_STATE, pk_text_of("gc"), err))
        return false;
    if (strcmp(name, "(idle)") == 0) {
        if (!pk_run_set_label(run, &node->labels, PK_LABEL_STATE, pk_text_of("idle"), err))
            return false;
        reader->idle = node->labels;
    }
    return pk_run_push(run, &node->stack, node->frame, err);
}

/* Gives each node its stack. The file may list a node before its parent. */
static bool place_nodes(struct reader *reader, struct pk_error *err) {
    struct node *nodes = reader->nodes.items;
    if (reader->nodes.count == 1)
        return pk_fail(err, PK_E_FORMAT, "it has no \"nodes\", so it is not a V8 CPU profile");
    nodes[0].state = PLACED;
    reader->kin.count = 0;
    for (uint32_t first = 1; first < reader->nodes.count; first++) {
        for (uint32_t i = first; nodes[i].state != PLACED; i = nodes[i].parent) {
            if (nodes[i].state != DEFINED)
                return pk_fail(err, PK_E_FORMAT, "node %" PRId64 " is %s", nodes[i].id,
                               nodes[i].state == ON_PATH ? "its own ancestor" : "referred to, but is not in \"nodes\"");
            nodes[i].state = ON_PATH;
            if (!pk_vec_push(&reader->kin, i, err))
                return false;
        }
        while (reader->kin.count)
            if (!place_node(reader, &nodes[reader->kin.items[--reader->kin.count]], err))
                return false;
    }
    return true;
}

static bool note_idle(const struct reader *reader, pk_weight idle_ns, struct pk_error *err) {
    bool is_slight = idle_ns * 100 <= pk_weight_of(pk_run_profile(reader->run)->duration_ns);
    return is_slight || pk_run_add_note(reader->run, &has_idle, PK_NOTE_VALUES(PK_INT(pk_weight_round(idle_ns))), err);
}

/* Without a list of samples, there are only the nodes' counts to share the time among. */
static bool add_hits(struct reader *reader, struct pk_error *err) {
    struct pk_run *run = reader->run;
    double hits = 0, duration_ns = (double)pk_run_profile(run)->duration_ns;
    for (size_t i = 1; i < reader->nodes.count; i++)
        hits += (double)reader->nodes.items[i].hits;
    pk_weight idle_ns = 0;
    for (size_t i = 1; i < reader->nodes.count; i++) {
        const struct node *node = &reader->nodes.items[i];
        if (!node->hits)
            continue;
        uint32_t sample;
        pk_weight count = pk_weight_of(node->hits), time = pk_weight_of_real(duration_ns * (double)node->hits / hits);
        if (!pk_run_sample(run, node->stack, node->labels, &sample, err) ||
            !pk_run_add(run, sample, reader->samples, count, pk_noise_of_ticks((uint64_t)node->hits, count), err) ||
            !pk_run_add(run, sample, reader->cpu, time, pk_noise_of_ticks((uint64_t)node->hits, time), err))
            return false;
        idle_ns += node->labels && node->labels == reader->idle ? time : 0;
    }
    return note_idle(reader, idle_ns, err);
}

static int compare_ticks(const void *left, const void *right) {
    const struct tick *a = left, *b = right;
    return a->time_ns != b->time_ns ? PK_ORDER(a->time_ns, b->time_ns) : PK_ORDER(a->order, b->order);
}

/* A sample lasts until the next one, as in speedscope. Deltas can be negative, so the samples are put in order. */
static bool add_ticks(struct reader *reader, struct pk_events *events, struct pk_error *err) {
    pk_vec_sort(&reader->ticks, compare_ticks);
    pk_weight idle_ns = 0;
    for (size_t i = 0; i < reader->ticks.count; i++) {
        const struct tick *tick = &reader->ticks.items[i];
        const struct node *node = &reader->nodes.items[tick->node];
        int64_t until_ns = i + 1 < reader->ticks.count ? tick[1].time_ns : pk_run_profile(reader->run)->duration_ns;
        pk_weight time = until_ns > tick->time_ns ? pk_weight_of(until_ns) - pk_weight_of(tick->time_ns) : 0;
        const struct pk_tick weights[] = {{reader->cpu, time, pk_noise_of_ticks(1, time)},
                                          {reader->samples, PK_WEIGHT_ONE, pk_noise_of_ticks(1, PK_WEIGHT_ONE)}};
        if (!pk_events_tick(events, tick->time_ns > 0 ? tick->time_ns : 0, node->stack, node->labels, weights,
                            PK_COUNT(weights), err))
            return false;
        idle_ns += node->labels && node->labels == reader->idle ? time : 0;
    }
    return pk_events_finish(events, err) && note_idle(reader, idle_ns, err);
}

static bool add_samples(struct reader *reader, struct pk_error *err) {
    struct pk_run *run = reader->run;
    if (reader->sample_count != reader->delta_count)
        return pk_fail(err, PK_E_FORMAT, "it has %zu \"samples\" but %zu \"timeDeltas\"", reader->sample_count,
                       reader->delta_count);
    pk_weight duration_us = reader->end_us > reader->start_us ? reader->end_us - reader->start_us : 0;
    if (!to_ns(duration_us, &pk_run_profile(run)->duration_ns, err) ||
        !pk_run_measure(run, "cpu", PK_UNIT_NS, PK_SAMPLED, &reader->cpu, err) ||
        !pk_run_measure(run, "samples", PK_UNIT_COUNT, PK_SAMPLED, &reader->samples, err))
        return false;
    if (!reader->sample_count)
        return add_hits(reader, err);
    struct pk_events *events = NULL;
    bool ok = pk_events_open(run, (struct pk_events_options){0}, &events, err) && add_ticks(reader, events, err);
    pk_events_close(events);
    return ok;
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.run = import->run};
    bool ok = pk_vec_extend(&reader.nodes, 1, err) && pk_json_walk(&format, import->input, &reader, err) &&
              place_nodes(&reader, err) && add_samples(&reader, err);
    pk_vec_free(&reader.nodes);
    pk_vec_free(&reader.kin);
    pk_vec_free(&reader.ticks);
    pk_map_fini(&reader.node_of_id);
    return ok;
}

const struct pk_importer pk_importer_v8_cpu = {.name = "v8-cpu",
                                               .description = "V8's .cpuprofile (Node, Chrome)",
                                               .extensions = "cpuprofile",
                                               .json = &format,
                                               .load = load};
