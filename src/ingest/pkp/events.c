/* Turns the records of a .pkp stream into the model's events. */
#include "ingest/pkp/memory.h"

#include "ingest/kit/names.h"

enum { STATE_BITS = 4, MAX_THREAD_LABELS = 64 };

static const char *const state_names[1 << STATE_BITS] = {"normal", "gc", "jit", "foreign", "foreign-thread"};

/* Adds the thread and the process to the runtime's `labels`. A green thread stands in for the system's. */
static bool set_context(struct pkp_import *pkp, struct pkp_stream *stream, pk_labels_id labels, uint64_t green_id,
                        struct pk_text green_name, struct pk_error *err) {
    struct pk_run *run = pkp->run;
    const struct pkp_image *image = &pkp->images.items[stream->image];
    pk_string_id own_name = pk_map_get(&pkp->thread_names, pk_pair(stream->image, stream->tid));
    struct pk_text name = green_id ? green_name : pk_text_of(pk_run_text(run, own_name));
    stream->thread_labels = labels;
    return pk_name_numbered_owner(run, &stream->thread_labels, PK_LABEL_THREAD, name, "",
                                  green_id ? green_id : stream->tid, err) &&
           pk_name_numbered_owner(run, &stream->thread_labels, PK_LABEL_PROCESS,
                                  pk_text_of(pk_run_text(run, image->name)), "", image->pid, err);
}

bool pkp_replay_thread(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    stream->tid = (uint32_t)pk_cursor_varint(&stream->position.fields);
    return set_context(pkp, stream, 0, 0, (struct pk_text){0}, err);
}

bool pkp_replay_context(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    uint64_t green_id = pk_cursor_varint(fields);
    struct pk_text green_name = pkp_text(fields);
    uint64_t count = pk_cursor_varint(fields);
    struct pk_label labels[MAX_THREAD_LABELS];
    if (count > MAX_THREAD_LABELS)
        return pk_fail(err, PK_E_LIMIT, "a thread has more than %d labels, which is the limit", MAX_THREAD_LABELS);
    for (size_t i = 0; i < count; i++) {
        labels[i] = (struct pk_label){0};
        if (!pk_run_string(pkp->run, pkp_text(fields), &labels[i].key, err) ||
            !pk_run_string(pkp->run, pkp_text(fields), &labels[i].text, err))
            return false;
    }
    pk_labels_id set;
    return pk_run_labels(pkp->run, labels, count, &set, err) &&
           set_context(pkp, stream, set, green_id, green_name, err);
}

static bool combine_labels(struct pkp_import *pkp, pk_labels_id origin, uint64_t state, pk_labels_id *labels,
                           struct pk_error *err) {
    struct pk_run *run = pkp->run;
    struct pk_labels added = origin ? run->label_sets.items[origin] : (struct pk_labels){0};
    for (size_t i = 0; i < added.count; i++)
        if (!pk_run_set_label(run, labels, pk_run_text(run, added.items[i].key),
                              pk_text_of(pk_run_text(run, added.items[i].text)), err))
            return false;
    return !pkp->has_states || pk_run_set_label(run, labels, PK_LABEL_STATE,
                                                pk_text_of(state_names[state] ? state_names[state] : "other"), err);
}

bool pkp_labels_of(struct pkp_import *pkp, struct pkp_stream *stream, pk_labels_id added, uint64_t state,
                   pk_labels_id *labels, struct pk_error *err) {
    state = state < PK_COUNT(state_names) ? state : PK_COUNT(state_names) - 1;
    uint64_t key = pk_pair(stream->thread_labels, added << STATE_BITS | (uint32_t)state);
    if (key != stream->last_label_key) {
        stream->last_label_key = key;
        stream->last_labels = pk_map_get(&pkp->label_sets, key);
        if (!stream->last_labels) {
            stream->last_labels = stream->thread_labels;
            if (!combine_labels(pkp, added, state, &stream->last_labels, err) ||
                (stream->last_labels && !pk_map_set(&pkp->label_sets, key, stream->last_labels, err)))
                return false;
        }
    }
    *labels = stream->last_labels;
    return true;
}

bool pkp_stack_of(struct pkp_import *pkp, const struct pkp_stream *stream, uint64_t id, bool from_malloc,
                  pk_stack_id *stack, struct pk_error *err) {
    struct pkp_definition *found;
    *stack = 0;
    if (!id)
        return true;
    if (!pkp_find(stream, id, PKP_STACK, &found, err) || (found->timed && !pkp_renew_stack(pkp, stream, found, err)))
        return false;
    *stack = from_malloc && found->heap_stack ? found->heap_stack - 1 : found->id;
    if (!from_malloc || found->heap_stack)
        return true;
    bool ok = pk_allocator_trim(&pkp->allocator, pkp->run, stack, err);
    found->heap_stack = *stack + 1;
    return ok;
}

bool pkp_synthetic_stack(struct pkp_import *pkp, const char *name, pk_stack_id *stack, struct pk_error *err) {
    struct pk_frame frame = {.kind = PK_FRAME_SYNTHETIC};
    pk_frame_id id;
    *stack = 0;
    return pk_run_string(pkp->run, pk_text_of(name), &frame.function, err) && pk_run_frame(pkp->run, frame, &id, err) &&
           pk_run_push(pkp->run, stack, id, err);
}

bool pkp_replay_tick(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    uint64_t stack_id = pk_cursor_varint(fields), state = pk_cursor_varint(fields), clock = pk_cursor_varint(fields);
    uint64_t amount = pk_cursor_varint(fields);
    pk_weight weight = pk_weight_of_unsigned(amount);
    uint64_t signals = pk_cursor_varint(fields);
    uint64_t flags = pk_cursor_left(fields) ? pk_cursor_varint(fields) : 0;
    if (clock >= PKP_CLOCKS)
        return true;
    const char *stand_in = flags & PKP_TICK_OWN ? "[profkit]" : flags & PKP_TICK_MISSED ? PKP_UNSEEN_NAME : NULL;
    pk_stack_id stack;
    pk_labels_id labels;
    if (!(stand_in ? pkp_synthetic_stack(pkp, stand_in, &stack, err)
                   : pkp_stack_of(pkp, stream, stack_id, false, &stack, err)) ||
        !pkp_labels_of(pkp, stream, 0, state, &labels, err) ||
        (clock == PKP_CLOCK_CPU && !(pkp_waits_see_tick(pkp, stream, stack, labels, err) &&
                                     pkp_unseen_see_tick(pkp, stream, amount, flags, false, err))))
        return false;
    if (!pkp->has_clock[clock])
        return true;
    if (clock == PKP_CLOCK_CPU) {
        pkp->cpu_ns += pk_weight_real(weight);
        pkp->unseen_cpu_ns += flags & PKP_TICK_UNSEEN ? pk_weight_real(weight) : 0;
    }
    pk_weight count = pk_weight_of_unsigned(signals);
    const struct pk_tick ticks[] = {{pkp->clock_measures[clock], weight, pk_noise_of_ticks(signals, weight)},
                                    {pkp->samples_measure, count, pk_noise_of_ticks(signals, count)}};
    return pk_events_tick(pkp->events, stream->position.time_ns, stack, labels, ticks,
                          clock == pkp->counted_clock ? 2 : 1, err);
}

static uint64_t block_id(uint64_t stream, uint64_t serial) {
    return stream << PKP_SERIAL_BITS | serial;
}

static uint64_t read_block_id(struct pkp_stream *stream) {
    uint64_t owner = pk_cursor_varint(&stream->position.fields), serial = pk_cursor_varint(&stream->position.fields);
    return owner ? block_id(owner, serial) : block_id(stream->id, stream->blocks - serial);
}

/* ALLOC, and GROW after its block, have the same fields. */
bool pkp_replay_bytes(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    bool is_growth = stream->position.kind == PKP_GROW;
    uint64_t id = is_growth ? read_block_id(stream) : block_id(stream->id, ++stream->blocks);
    uint64_t stack = pk_cursor_varint(fields), state = pk_cursor_varint(fields);
    struct pk_block block = {.size = pk_cursor_varint(fields), .process = stream->image};
    pk_cursor_varint(fields); /* the number of samples, which would give a noisier estimate than the size does */
    uint64_t origin_id = pk_cursor_varint(fields), flags = pk_cursor_varint(fields);
    struct pkp_definition *origin;
    if (!pkp_position_check(&stream->position, err) || !pkp_find(stream, origin_id, PKP_ORIGIN, &origin, err) ||
        !pkp_stack_of(pkp, stream, stack, origin->from_malloc, &block.stack, err) ||
        !pkp_labels_of(pkp, stream, origin->id, state, &block.labels, err))
        return false;
    if (pkp->reader.header.heap_interval > 1)
        block.estimate = pk_estimate_of(block.size, (double)pkp->reader.header.heap_interval);
    if (flags & PKP_ALLOC_YOUNG)
        pk_events_options(pkp->events)->promotions = true;
    if (is_growth || flags & PKP_ALLOC_GROWTH)
        return pk_events_grow(pkp->events, stream->position.time_ns, id, &block, err);
    return pk_events_alloc(pkp->events, stream->position.time_ns, id, &block, err);
}

bool pkp_replay_promote(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    return pk_events_promote(pkp->events, stream->position.time_ns, read_block_id(stream), err);
}

bool pkp_replay_free(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    uint64_t id = read_block_id(stream), flags = pk_cursor_varint(&stream->position.fields);
    return pk_events_free(pkp->events, stream->position.time_ns, id, flags & PKP_FREE_TEMPORARY, err);
}

bool pkp_replay_counter(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    int64_t value = pk_cursor_zigzag(&stream->position.fields);
    return pk_events_counter(pkp->events, stream->position.time_ns, stream->image, pkp_text(&stream->position.fields),
                             PK_UNIT_COUNT, value, err);
}

bool pkp_replay_mark(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    return pk_events_mark(pkp->events, stream->position.time_ns, pkp_text(&stream->position.fields), err);
}

bool pkp_replay_rss(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    return (!pkp->memory->has_looks || pkp_memory_outlive(pkp, stream, err)) &&
           pk_events_counter(pkp->events, stream->position.time_ns, stream->image, pk_text_of(PK_COUNTER_RSS),
                             PK_UNIT_BYTES, (int64_t)(pk_cursor_varint(&stream->position.fields) & INT64_MAX), err);
}
