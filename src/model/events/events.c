/* The sink's life, and its ticks, counters and marks. Heap events are in blocks.c. */
#include "model/events/sink.h"

bool pk_events_open(struct pk_run *run, struct pk_events_options options, struct pk_events **out,
                    struct pk_error *err) {
    struct pk_events *events;
    if (!pk_array_new(events, 1, err))
        return false;
    *events = (struct pk_events){.run = run,
                                 .options = options,
                                 .ticks.kind = PK_CHUNK_TICKS,
                                 .readings.kind = PK_CHUNK_READINGS,
                                 .level_journal.kind = PK_CHUNK_LEVELS};
    if (!pk_blocks_init(&events->blocks, err)) {
        pk_events_close(events);
        return false;
    }
    *out = events;
    return true;
}

struct pk_events_options *pk_events_options(struct pk_events *events) {
    return &events->options;
}

void pk_events_close(struct pk_events *events) {
    if (!events)
        return;
    pk_blocks_fini(&events->blocks);
    pk_journal_writer_fini(&events->ticks);
    pk_journal_writer_fini(&events->readings);
    pk_journal_writer_fini(&events->level_journal);
    for (size_t i = 0; i < events->levels.count; i++)
        pk_level_cells_fini(&events->levels.items[i]);
    pk_vec_free(&events->levels);
    pk_vec_free(&events->counter_values);
    pk_map_fini(&events->counter_sums);
    pk_map_fini(&events->counter_shares);
    free(events);
}

static int64_t later(int64_t a, int64_t b) {
    return a > b ? a : b;
}

bool pk_events_finish(struct pk_events *events, struct pk_error *err) {
    struct pk_run *run = events->run;
    struct pk_profile *profile = pk_run_profile(run);
    int64_t last = later(later(events->last_time, events->level_time), events->blocks.now);
    struct pk_clock clock = {
        .end = later(last + 1, pk_time_clamp(profile->duration_ns)),
        .unit = events->options.time_unit ? events->options.time_unit : PK_UNIT_NS,
        .tick_measures = events->tick_measures,
        .has_heap = events->options.heap,
        .has_snapshots = events->blocks.has_snapshots,
        .resolution = pk_coarse_resolution(events),
    };
    if (strcmp(clock.unit, PK_UNIT_NS) == 0)
        profile->duration_ns = later(profile->duration_ns, last);
    return pk_journal_flush(&events->ticks, run, err) && pk_journal_flush(&events->readings, run, err) &&
           (clock.has_heap ? pk_heap_write(events, &clock, err) : pk_clock_write(run, &clock, err)) &&
           pk_levels_finish(events, err);
}

static bool add_record(struct pk_events *events, struct pk_journal_writer *journal, struct pk_record record,
                       struct pk_error *err) {
    record.time = pk_time_clamp(record.time);
    events->last_time = later(events->last_time, record.time);
    return pk_journal_add(journal, events->run, &record, err);
}

bool pk_events_tick(struct pk_events *events, int64_t time_ns, pk_stack_id stack, pk_labels_id labels,
                    const struct pk_tick *ticks, size_t count, struct pk_error *err) {
    uint32_t sample;
    if (!pk_run_sample(events->run, stack, labels, &sample, err))
        return false;
    for (const struct pk_tick *tick = ticks; tick < ticks + count; tick++) {
        struct pk_record record = {.time = time_ns,
                                   .stack = stack,
                                   .labels = labels,
                                   .measure = tick->measure,
                                   .weight = tick->weight,
                                   .noise = tick->noise};
        events->tick_measures |= (uint64_t)1 << tick->measure;
        if (!pk_run_add(events->run, sample, tick->measure, tick->weight, tick->noise, err) ||
            !add_record(events, &events->ticks, record, err))
            return false;
    }
    return true;
}

/* Sets `*index` to that of the key's value, which starts at 0. */
static bool find_value(struct pk_events *events, struct pk_map *map, uint64_t key, uint32_t *index,
                       struct pk_error *err) {
    uint32_t id = pk_map_get(map, key);
    if (!id) {
        id = (uint32_t)events->counter_values.count + 1;
        if (id > PK_MAX_FRAMES)
            return pk_fail(err, PK_E_LIMIT, "more than %u counters, which is the limit", PK_MAX_FRAMES);
        if (!pk_vec_push(&events->counter_values, 0, err) || !pk_map_set(map, key, id, err))
            return false;
    }
    *index = id - 1;
    return true;
}

/* Sets a process's share of a counter, and `*value` to the new sum. */
static bool set_share(struct pk_events *events, pk_string_id name, uint32_t process, int64_t *value,
                      struct pk_error *err) {
    uint32_t sum, share;
    if (!find_value(events, &events->counter_sums, name, &sum, err) ||
        !find_value(events, &events->counter_shares, pk_pair(name, process), &share, err))
        return false;
    int64_t *values = events->counter_values.items;
    if (__builtin_sub_overflow(values[sum], values[share], &values[sum]) ||
        __builtin_add_overflow(values[sum], *value, &values[sum]))
        return pk_fail(err, PK_E_LIMIT, "the sum of counter '%s' would overflow 64 bits",
                       pk_run_text(events->run, name));
    values[share] = *value;
    *value = values[sum];
    return true;
}

bool pk_events_counter(struct pk_events *events, int64_t time_ns, uint32_t process, struct pk_text name,
                       const char *unit, int64_t value, struct pk_error *err) {
    struct pk_record record = {.time = time_ns, .value = value};
    return pk_run_string(events->run, name, &record.name, err) &&
           pk_run_string(events->run, pk_text_of(unit && *unit ? unit : PK_UNIT_COUNT), &record.unit, err) &&
           set_share(events, record.name, process, &record.value, err) &&
           add_record(events, &events->readings, record, err);
}

bool pk_events_mark(struct pk_events *events, int64_t time_ns, struct pk_text name, struct pk_error *err) {
    struct pk_record record = {.time = time_ns};
    return pk_run_string(events->run, name, &record.name, err) && add_record(events, &events->readings, record, err);
}

bool pk_events_end_process(struct pk_events *events, int64_t time_ns, uint32_t process, enum pk_process_end how,
                           struct pk_error *err) {
    pk_string_id rss = pk_strtab_find(&events->run->strings, pk_text_of(PK_COUNTER_RSS));
    int64_t nothing = 0;
    return (!rss || set_share(events, rss, process, &nothing, err)) &&
           pk_blocks_end_process(events, time_ns, process, how == PK_END_EXIT ? PK_OP_EXIT : PK_OP_DISCARD, err);
}
