#include "ingest/v8/ticks.h"

#include "ingest/kit/spans.h"

#include <inttypes.h>

/* One more than the index of the profile's node. Item 0 is above the root, and the last stands for lost ones. */
struct node {
    uint32_t parent;
    pk_frame_id frame;
    pk_stack_id stack;
    pk_labels_id labels;
    enum { WAITING, ON_PATH, PLACED } state;
    bool is_idle;
    /* The file says how many of its ticks each line had, but not which. They are dealt in order. */
    uint32_t link, samples, dealt; /* `link` is one more than the index of the line whose turn it is */
    uint64_t line_ticks, passed_ticks;
};

struct tick {
    int64_t time_ns;
    uint32_t node, order;
};

struct builder {
    struct pk_run *run;
    struct pk_v8_ticks *file;
    const struct pk_v8_profile *profile;
    struct node *nodes;
    struct pk_map node_of_id;
    PK_VEC(uint32_t) path;
    PK_VEC(struct tick) ticks;
    int64_t start_ns, end_ns;
    uint32_t cpu, wall, samples;
};

static bool find_node(const struct builder *builder, int64_t id, uint32_t *index, struct pk_error *err) {
    if ((*index = pk_map_get(&builder->node_of_id, (uint64_t)id)))
        return true;
    if (!builder->file->may_lack_nodes)
        return pk_fail(err, PK_E_FORMAT, "node %" PRId64 " is referred to, but is not in \"nodes\"", id);
    struct node *lost = &builder->nodes[ *index = (uint32_t)builder->profile->nodes.count + 1];
    builder->file->lacks_nodes = true;
    lost->labels = builder->profile->labels;
    lost->state = PLACED;
    return lost->stack || (pk_run_named_frame(builder->run, pk_text_of("[lost frames]"), &lost->frame, err) &&
                           pk_run_push(builder->run, &lost->stack, lost->frame, err));
}

static bool follow_link(struct builder *builder, size_t index, struct pk_error *err) {
    struct pk_v8_link link = builder->profile->links.items[index];
    uint32_t from = link.node + 1, to;
    if (link.kind == PK_V8_TO_LINE) {
        builder->nodes[from].link = builder->nodes[from].link ? builder->nodes[from].link : (uint32_t)index + 1;
        builder->nodes[from].line_ticks += link.ticks;
        return true;
    }
    if (!find_node(builder, link.to, &to, err))
        return false;
    uint32_t child = link.kind == PK_V8_TO_CHILD ? to : from, parent = link.kind == PK_V8_TO_CHILD ? from : to;
    if (child > builder->profile->nodes.count)
        return true;
    if (builder->nodes[child].parent && builder->nodes[child].parent != parent)
        return pk_fail(err, PK_E_FORMAT, "node %" PRId64 " has two parents",
                       builder->profile->nodes.items[child - 1].id);
    builder->nodes[child].parent = parent;
    return true;
}

static bool link_nodes(struct builder *builder, struct pk_error *err) {
    const struct pk_v8_profile *profile = builder->profile;
    bool ok = pk_array_new(builder->nodes, profile->nodes.count + 2, err);
    for (uint32_t i = 0; ok && i < profile->nodes.count; i++) {
        const struct pk_v8_node *node = &profile->nodes.items[i];
        if (pk_map_get(&builder->node_of_id, (uint64_t)node->id))
            return pk_fail(err, PK_E_FORMAT, "two nodes have the id %" PRId64, node->id);
        builder->nodes[i + 1].frame = builder->file->functions->frames[node->function];
        ok = pk_map_set(&builder->node_of_id, (uint64_t)node->id, i + 1, err);
    }
    for (size_t i = 0; ok && i < profile->links.count; i++)
        ok = follow_link(builder, i, err);
    return ok;
}

static bool place_node(struct builder *builder, struct node *node, struct pk_error *err) {
    struct pk_run *run = builder->run;
    node->state = PLACED;
    node->stack = builder->nodes[node->parent].stack;
    node->labels = builder->profile->labels;
    if (!node->frame)
        return true;
    const char *name = pk_run_text(run, run->frames.items[node->frame].function);
    node->is_idle = strcmp(name, "(idle)") == 0;
    const char *state = node->is_idle ? "idle" : strcmp(name, "(garbage collector)") == 0 ? "gc" : NULL;
    return (!state || pk_run_set_label(run, &node->labels, PK_LABEL_STATE, pk_text_of(state), err)) &&
           pk_run_push(run, &node->stack, node->frame, err);
}

/* Gives each node its stack. The file may list a node before its parent. */
static bool place_nodes(struct builder *builder, struct pk_error *err) {
    struct node *nodes = builder->nodes;
    nodes[0].state = PLACED;
    for (uint32_t first = 1; first <= builder->profile->nodes.count; first++) {
        for (uint32_t i = first; nodes[i].state != PLACED; i = nodes[i].parent) {
            if (nodes[i].state == ON_PATH)
                return pk_fail(err, PK_E_FORMAT, "node %" PRId64 " is its own ancestor",
                               builder->profile->nodes.items[i - 1].id);
            nodes[i].state = ON_PATH;
            if (!pk_vec_push(&builder->path, i, err))
                return false;
        }
        while (builder->path.count)
            if (!place_node(builder, &nodes[builder->path.items[--builder->path.count]], err))
                return false;
    }
    return true;
}

/* The node's stack, at `line` of its function if that is known. */
static bool find_stack(const struct builder *builder, const struct node *node, int64_t line, pk_stack_id *stack,
                       struct pk_error *err) {
    struct pk_frame frame = builder->run->frames.items[node->frame];
    pk_frame_id id;
    *stack = node->stack;
    if (!frame.file || line <= 0 || line > UINT32_MAX)
        return true;
    frame.line = (uint32_t)line;
    *stack = builder->nodes[node->parent].stack;
    return pk_run_frame(builder->run, frame, &id, err) && pk_run_push(builder->run, stack, id, err);
}

/* The line of the node's next sample, or 0. */
static int64_t deal_line(const struct builder *builder, struct node *node) {
    const struct pk_v8_link *links = builder->profile->links.items;
    uint64_t tick = (uint64_t)((__int128)node->dealt++ * node->line_ticks / node->samples);
    if (!node->line_ticks)
        return 0;
    for (; tick >= node->passed_ticks + links[node->link - 1].ticks; node->link++)
        node->passed_ticks += links[node->link - 1].ticks;
    return links[node->link - 1].to;
}

/* Fills `weights`, and gives their number. */
static size_t weigh(const struct builder *builder, const struct node *node, uint64_t count, pk_weight time,
                    struct pk_tick weights[3]) {
    size_t used = 0;
    weights[used++] = (struct pk_tick){builder->samples, pk_weight_of_unsigned(count),
                                       pk_noise_of_ticks(count, pk_weight_of_unsigned(count))};
    if (!node->is_idle)
        weights[used++] = (struct pk_tick){builder->cpu, time, pk_noise_of_ticks(count, time)};
    if (!builder->file->without_wall)
        weights[used++] = (struct pk_tick){builder->wall, time, pk_noise_of_ticks(count, time)};
    return used;
}

static bool add_hits(const struct builder *builder, const struct node *node, int64_t line, uint64_t hits, double hit_ns,
                     struct pk_error *err) {
    struct pk_tick weights[3];
    size_t count = hits ? weigh(builder, node, hits, pk_weight_of_real(hit_ns * (double)hits), weights) : 0;
    pk_stack_id stack;
    uint32_t sample;
    bool ok = !count || (find_stack(builder, node, line, &stack, err) &&
                         pk_run_sample(builder->run, stack, node->labels, &sample, err));
    for (size_t i = 0; ok && i < count; i++)
        ok = pk_run_add(builder->run, sample, weights[i].measure, weights[i].weight, weights[i].noise, err);
    return ok;
}

/* Without a list of samples, there are only the nodes' counts to share the time among. */
static bool add_counts(struct builder *builder, struct pk_error *err) {
    const struct pk_v8_profile *profile = builder->profile;
    double hits = 0;
    for (size_t i = 0; i < profile->nodes.count; i++)
        hits += (double)profile->nodes.items[i].hits;
    double hit_ns = hits > 0 ? (double)(builder->end_ns - builder->start_ns) / hits : 0;
    bool ok = true;
    for (size_t i = 0; ok && i < profile->links.count; i++) {
        struct pk_v8_link link = profile->links.items[i];
        struct node *node = &builder->nodes[link.node + 1];
        if (node->line_ticks > (uint64_t)profile->nodes.items[link.node].hits)
            continue;
        node->passed_ticks += link.ticks;
        ok = add_hits(builder, node, link.to, link.ticks, hit_ns, err);
    }
    for (size_t i = 0; ok && i < profile->nodes.count; i++) {
        const struct node *node = &builder->nodes[i + 1];
        ok = add_hits(builder, node, 0, (uint64_t)profile->nodes.items[i].hits - node->passed_ticks, hit_ns, err);
    }
    return ok;
}

static int compare_ticks(const void *left, const void *right) {
    const struct tick *a = left, *b = right;
    return a->time_ns != b->time_ns ? PK_ORDER(a->time_ns, b->time_ns) : PK_ORDER(a->order, b->order);
}

/* Deltas can be negative, so the samples are put in order. */
static bool list_ticks(struct builder *builder, struct pk_error *err) {
    const struct pk_v8_profile *profile = builder->profile;
    struct tick tick = {.time_ns = builder->start_ns};
    if (!pk_vec_reserve(&builder->ticks, profile->samples.count, err))
        return false;
    for (; tick.order < profile->samples.count; tick.order++) {
        if (__builtin_add_overflow(tick.time_ns, profile->deltas_ns.items[tick.order], &tick.time_ns))
            return pk_fail(err, PK_E_LIMIT, "a time in nanoseconds would overflow 64 bits");
        if (!find_node(builder, profile->samples.items[tick.order], &tick.node, err) ||
            !pk_vec_push(&builder->ticks, tick, err))
            return false;
        builder->nodes[tick.node].samples++;
    }
    pk_vec_sort(&builder->ticks, compare_ticks);
    return true;
}

/* A sample lasts until the next one, as in speedscope. */
static bool add_ticks(struct builder *builder, struct pk_error *err) {
    const struct pk_v8_profile *profile = builder->profile;
    struct pk_events **events = &builder->file->events;
    bool ok = list_ticks(builder, err) &&
              (*events || pk_events_open(builder->run, (struct pk_events_options){0}, events, err));
    for (size_t i = 0; ok && i < builder->ticks.count; i++) {
        const struct tick *tick = &builder->ticks.items[i];
        struct node *node = &builder->nodes[tick->node];
        int64_t until_ns = i + 1 < builder->ticks.count ? tick[1].time_ns : builder->end_ns;
        int64_t line =
            tick->order < profile->lines.count ? profile->lines.items[tick->order] : deal_line(builder, node);
        pk_weight time = until_ns > tick->time_ns ? pk_weight_of(until_ns) - pk_weight_of(tick->time_ns) : 0;
        struct pk_tick weights[3];
        pk_stack_id stack;
        ok = find_stack(builder, node, line, &stack, err) &&
             pk_events_tick(*events, tick->time_ns > 0 ? tick->time_ns : 0, stack, node->labels, weights,
                            weigh(builder, node, 1, time, weights), err);
    }
    return ok;
}

static bool add_profile(struct builder *builder, struct pk_error *err) {
    const struct pk_v8_profile *profile = builder->profile;
    struct pk_run *run = builder->run;
    pk_weight end_us = profile->end_us > profile->start_us ? profile->end_us : profile->start_us;
    if (!link_nodes(builder, err) || !place_nodes(builder, err))
        return false;
    if (profile->samples.count != profile->deltas_ns.count)
        return pk_fail(err, PK_E_FORMAT, "it has %zu \"samples\" but %zu \"timeDeltas\"", profile->samples.count,
                       profile->deltas_ns.count);
    if (!pk_time_to_ns(profile->start_us - builder->file->origin_us, 1000, &builder->start_ns, err) ||
        !pk_time_to_ns(end_us - builder->file->origin_us, 1000, &builder->end_ns, err) ||
        !pk_run_measure(run, "cpu", PK_UNIT_NS, PK_SAMPLED, &builder->cpu, err) ||
        !pk_run_measure(run, "samples", PK_UNIT_COUNT, PK_SAMPLED, &builder->samples, err) ||
        !(builder->file->without_wall || pk_run_measure(run, "wall", PK_UNIT_NS, PK_SAMPLED, &builder->wall, err)))
        return false;
    if (builder->end_ns > pk_run_profile(run)->duration_ns)
        pk_run_profile(run)->duration_ns = builder->end_ns;
    return profile->samples.count ? add_ticks(builder, err) : add_counts(builder, err);
}

bool pk_v8_ticks_add(struct pk_v8_ticks *ticks, const struct pk_v8_profile *profile, struct pk_error *err) {
    struct builder builder = {ticks->functions->run, ticks, .profile = profile};
    bool ok = add_profile(&builder, err);
    free(builder.nodes);
    pk_map_fini(&builder.node_of_id);
    pk_vec_free(&builder.path);
    pk_vec_free(&builder.ticks);
    return ok;
}
