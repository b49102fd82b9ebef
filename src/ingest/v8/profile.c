#include "ingest/v8/profile.h"

#include "ingest/kit/spans.h"

static bool check_size(size_t nodes, size_t links, size_t samples, struct pk_error *err) {
    if (nodes > PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u nodes, which is the limit", PK_MAX_FRAMES);
    if (links > PK_MAX_SAMPLES)
        return pk_fail(err, PK_E_LIMIT, "more than %u children and lines, which is the limit", PK_MAX_SAMPLES);
    return samples <= PK_MAX_SAMPLES ||
           pk_fail(err, PK_E_LIMIT, "more than %u samples, which is the limit", PK_MAX_SAMPLES);
}

bool pk_v8_profile_link(struct pk_v8_profile *profile, struct pk_v8_link link, struct pk_error *err) {
    return check_size(0, profile->links.count + 1, 0, err) && pk_vec_push(&profile->links, link, err);
}

bool pk_v8_profile_begin(struct pk_v8_profile *profile, unsigned place, struct pk_error *err) {
    if (place == PK_V8_POSITION)
        return pk_v8_profile_link(
            profile, (struct pk_v8_link){.node = (uint32_t)profile->nodes.count - 1, .kind = PK_V8_TO_LINE}, err);
    return place != PK_V8_NODE || (check_size(profile->nodes.count + 1, 0, 0, err) &&
                                   pk_vec_push(&profile->nodes, (struct pk_v8_node){0}, err));
}

static bool take_in_node(struct pk_v8_profile *profile, struct pk_v8_functions *functions, unsigned place,
                         const struct pk_json_value *value, struct pk_error *err) {
    uint32_t index = (uint32_t)profile->nodes.count - 1;
    struct pk_v8_node *node = &profile->nodes.items[index];
    switch (place) {
    case PK_V8_NODE:
        return node->has_id || pk_fail(err, PK_E_FORMAT, "a node has no \"id\"");
    case PK_V8_ID:
        node->id = value->integer;
        node->has_id = true;
        return true;
    case PK_V8_HITS:
        node->hits = value->integer;
        return value->integer >= 0 || pk_fail(err, PK_E_FORMAT, "\"hitCount\" is negative");
    case PK_V8_PARENT:
    case PK_V8_CHILD:
        return pk_v8_profile_link(
            profile,
            (struct pk_v8_link){value->integer, index, 0, place == PK_V8_CHILD ? PK_V8_TO_CHILD : PK_V8_TO_PARENT},
            err);
    case PK_V8_POSITION_LINE:
        profile->links.items[profile->links.count - 1].to = value->integer;
        return true;
    case PK_V8_POSITION_TICKS:
        profile->links.items[profile->links.count - 1].ticks = (uint32_t)value->integer;
        return (uint64_t)value->integer <= UINT32_MAX || pk_fail(err, PK_E_FORMAT, "\"ticks\" is out of range");
    default:
        return pk_v8_function_take(functions, place, value, &profile->draft, &node->function, err);
    }
}

bool pk_v8_profile_take(struct pk_v8_profile *profile, struct pk_v8_functions *functions, unsigned place,
                        const struct pk_json_value *value, struct pk_error *err) {
    int64_t delta_ns;
    switch (place) {
    case PK_V8_START:
    case PK_V8_END:
        *(place == PK_V8_START ? &profile->start_us : &profile->end_us) = value->number;
        return true;
    case PK_V8_SAMPLE:
        return check_size(0, 0, profile->samples.count + 1, err) && pk_vec_push(&profile->samples, value->integer, err);
    case PK_V8_SAMPLE_LINE:
        return check_size(0, 0, profile->lines.count + 1, err) && pk_vec_push(&profile->lines, value->integer, err);
    case PK_V8_DELTA:
        return check_size(0, 0, profile->deltas_ns.count + 1, err) &&
               pk_time_to_ns(value->number, 1000, &delta_ns, err) && pk_vec_push(&profile->deltas_ns, delta_ns, err);
    default:
        return place == PK_V8_DOCUMENT || place == PK_V8_NODES || place >= PK_V8_START ||
               take_in_node(profile, functions, place, value, err);
    }
}

bool pk_v8_profile_append(struct pk_v8_profile *profile, const struct pk_v8_profile *piece, struct pk_error *err) {
    if (piece->samples.count != piece->deltas_ns.count)
        return pk_fail(err, PK_E_FORMAT, "a profile's chunk has %zu \"samples\" but %zu \"timeDeltas\"",
                       piece->samples.count, piece->deltas_ns.count);
    bool has_lines = piece->lines.count && piece->lines.count == piece->samples.count;
    bool ok =
        check_size(profile->nodes.count + piece->nodes.count, 0, profile->samples.count + piece->samples.count, err) &&
        (!has_lines || pk_vec_extend(&profile->lines, profile->samples.count, err));
    for (size_t i = 0; ok && i < piece->links.count; i++) {
        struct pk_v8_link link = piece->links.items[i];
        link.node += (uint32_t)profile->nodes.count;
        ok = pk_v8_profile_link(profile, link, err);
    }
    for (size_t i = 0; ok && i < piece->nodes.count; i++)
        ok = pk_vec_push(&profile->nodes, piece->nodes.items[i], err);
    for (size_t i = 0; ok && i < piece->samples.count; i++)
        ok = pk_vec_push(&profile->samples, piece->samples.items[i], err) &&
             pk_vec_push(&profile->deltas_ns, piece->deltas_ns.items[i], err) &&
             (!has_lines || pk_vec_push(&profile->lines, piece->lines.items[i], err));
    profile->start_us = piece->start_us ? piece->start_us : profile->start_us;
    profile->end_us = piece->end_us ? piece->end_us : profile->end_us;
    return ok;
}

void pk_v8_profile_clear(struct pk_v8_profile *profile) {
    profile->nodes.count = profile->links.count = 0;
    profile->samples.count = profile->deltas_ns.count = profile->lines.count = 0;
    profile->start_us = profile->end_us = 0;
}

void pk_v8_profile_fini(struct pk_v8_profile *profile) {
    pk_vec_free(&profile->nodes);
    pk_vec_free(&profile->links);
    pk_vec_free(&profile->samples);
    pk_vec_free(&profile->deltas_ns);
    pk_vec_free(&profile->lines);
}
