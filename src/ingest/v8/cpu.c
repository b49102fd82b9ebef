/* V8's .cpuprofile. In its older form the nodes are nested under "head", and hold their functions themselves. */
#include "ingest/kit/importer.h"
#include "ingest/kit/spans.h"
#include "ingest/v8/ticks.h"

enum { HEAD = PK_V8_PROFILE_PLACES, FUNCTION, URL, LINE, COLUMN, ID, HITS, CHILDREN, CHILD, TIMES, TIME };

static const struct pk_json_place places[] = {
    PK_V8_PROFILE_MEMBERS(PK_V8_DOCUMENT),
    [HEAD] = {PK_V8_DOCUMENT, PK_JSON_OBJECT, .key = "head"},
    [FUNCTION] = {HEAD, PK_JSON_STRING, .key = "functionName"},
    [URL] = {HEAD, PK_JSON_STRING, .key = "url"},
    [LINE] = {HEAD, PK_JSON_INTEGER, .key = "lineNumber"},
    [COLUMN] = {HEAD, PK_JSON_INTEGER, .key = "columnNumber"},
    [ID] = {HEAD, PK_JSON_INTEGER, .key = "id"},
    [HITS] = {HEAD, PK_JSON_INTEGER, .key = "hitCount", .telltale = true},
    [CHILDREN] = {HEAD, PK_JSON_ARRAY, .key = "children"},
    [CHILD] = {CHILDREN, PK_JSON_OBJECT, .same_as = HEAD},
    [TIMES] = {PK_V8_DOCUMENT, PK_JSON_ARRAY, .key = "timestamps"},
    [TIME] = {TIMES, PK_JSON_NUMBER, .key = NULL},
};

struct open_node {
    uint32_t index;
    struct pk_v8_function draft;
};

struct reader {
    struct pk_v8_functions functions;
    struct pk_v8_profile profile;
    PK_VEC(struct open_node) open; /* under "head" */
    bool has_head, has_times;
    pk_weight last_us;
};

static bool begin(void *context, unsigned place, struct pk_error *err) {
    struct reader *reader = context;
    struct open_node node = {.index = (uint32_t)reader->profile.nodes.count};
    reader->has_head |= place == HEAD;
    return pk_v8_profile_begin(&reader->profile, place == HEAD ? PK_V8_NODE : place, err) &&
           (place != HEAD || pk_vec_push(&reader->open, node, err));
}

static bool end_nested(struct reader *reader, unsigned place, struct pk_json_value value, struct pk_error *err) {
    struct open_node *open = &reader->open.items[reader->open.count - 1];
    struct pk_v8_node *node = &reader->profile.nodes.items[open->index];
    switch (place) {
    case ID:
        node->id = value.integer;
        node->has_id = true;
        return true;
    case HITS:
        node->hits = value.integer;
        return value.integer >= 0 || pk_fail(err, PK_E_FORMAT, "\"hitCount\" is negative");
    case HEAD:
        node->id = node->has_id ? node->id : -(int64_t)open->index - 1;
        return pk_v8_function_take(&reader->functions, PK_V8_CALL_FRAME, &value, &open->draft, &node->function, err) &&
               (!--reader->open.count ||
                pk_v8_profile_link(&reader->profile, (struct pk_v8_link){node->id, open[-1].index, 0, PK_V8_TO_CHILD},
                                   err));
    default:
        value.integer -= value.integer >= 0; /* here, lines and columns count from 1 */
        return place == CHILDREN || pk_v8_function_take(&reader->functions, place - FUNCTION + PK_V8_FUNCTION, &value,
                                                        &open->draft, &node->function, err);
    }
}

static bool end(void *context, unsigned place, const struct pk_json_value *value, struct pk_error *err) {
    struct reader *reader = context;
    if (place != TIME)
        return place >= HEAD && place != TIMES
                   ? end_nested(reader, place, *value, err)
                   : pk_v8_profile_take(&reader->profile, &reader->functions, place, value, err);
    struct pk_json_value delta = {.number = value->number - reader->last_us};
    reader->last_us = value->number;
    reader->has_times = true;
    return pk_v8_profile_take(&reader->profile, &reader->functions, PK_V8_DELTA, &delta, err);
}

static const struct pk_json_format format = {places, PK_COUNT(places), .begin = begin, .end = end};

/* With a "head", the start and the end are seconds, and the samples have times of their own, or none. */
static bool convert_times(struct reader *reader, struct pk_error *err) {
    struct pk_v8_profile *profile = &reader->profile;
    int64_t start_ns;
    profile->start_us *= 1000000;
    profile->end_us *= 1000000;
    if (!pk_time_to_ns(profile->start_us, 1000, &start_ns, err))
        return false;
    if (reader->has_times) {
        profile->deltas_ns.items[0] -= start_ns;
        /* With one more time than samples, the last is the end. */
        if (profile->deltas_ns.count == profile->samples.count + 1 && profile->samples.count) {
            profile->end_us = profile->end_us > reader->last_us ? profile->end_us : reader->last_us;
            profile->deltas_ns.count--;
        }
    } else if (!profile->deltas_ns.count) {
        profile->samples.count = 0;
    }
    return true;
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.functions.run = import->run};
    struct pk_v8_ticks ticks = {.functions = &reader.functions};
    bool ok = pk_json_walk(&format, import->input, &reader, err) &&
              (reader.profile.nodes.count ||
               pk_fail(err, PK_E_FORMAT, "it has no \"nodes\", so it is not a V8 CPU profile")) &&
              (!reader.has_head || convert_times(&reader, err)) && pk_v8_functions_finish(&reader.functions, err);
    ticks.origin_us = reader.profile.start_us;
    ok = ok && pk_v8_ticks_add(&ticks, &reader.profile, err) && (!ticks.events || pk_events_finish(ticks.events, err));
    pk_events_close(ticks.events);
    pk_v8_functions_fini(&reader.functions);
    pk_v8_profile_fini(&reader.profile);
    pk_vec_free(&reader.open);
    return ok;
}

const struct pk_importer pk_importer_v8_cpu = {.name = "v8-cpu",
                                               .description = "V8's .cpuprofile (Node, Chrome)",
                                               .extensions = "cpuprofile",
                                               .json = &format,
                                               .load = load};
