#include "model/events/levels.h"

#include "model/events/sink.h"

bool pk_level_cells_find(struct pk_level_cells *cells, pk_stack_id stack, pk_labels_id labels, uint32_t *index,
                         struct pk_error *err) {
    uint32_t id = pk_map_get(&cells->ids, pk_pair(stack, labels));
    *index = id ? id - 1 : (uint32_t)cells->list.count;
    return id || (pk_vec_push(&cells->list, ((struct pk_level_cell){.stack = stack, .labels = labels}), err) &&
                  pk_map_set(&cells->ids, pk_pair(stack, labels), *index + 1, err));
}

void pk_level_cells_fini(struct pk_level_cells *cells) {
    pk_vec_free(&cells->list);
    pk_map_fini(&cells->ids);
}

static bool read_ahead(struct pk_level_walk *walk, struct pk_error *err) {
    struct pk_journal_reader *reader = &walk->reader;
    do {
        if (!pk_journal_next(reader, err))
            return false;
    } while (!reader->at_end && reader->record.measure != walk->measure);
    walk->next_time = reader->at_end ? INT64_MAX : reader->record.time;
    return true;
}

bool pk_level_walk_open(const struct pk_run *run, uint32_t profile, uint32_t measure, struct pk_level_walk *out,
                        struct pk_error *err) {
    *out = (struct pk_level_walk){.measure = measure,
                                  .reader = {.run = run, .profile = profile, .kind = PK_CHUNK_LEVELS, .to = INT64_MAX}};
    return read_ahead(out, err);
}

void pk_level_walk_close(struct pk_level_walk *walk) {
    pk_level_cells_fini(&walk->cells);
    pk_vec_free(&walk->changes);
    pk_journal_reader_fini(&walk->reader);
}

bool pk_level_walk_step(struct pk_level_walk *walk, struct pk_error *err) {
    const struct pk_record *record = &walk->reader.record;
    walk->changes.count = 0;
    for (int64_t time = walk->next_time; walk->next_time <= time;) {
        uint32_t index;
        if (!pk_level_cells_find(&walk->cells, record->stack, record->labels, &index, err))
            return false;
        struct pk_level_cell *cell = &walk->cells.list.items[index];
        struct pk_level_change change = {record->weight - cell->weight, index};
        if (record->weight < 0 || (walk->total += change.weight) > PK_WEIGHT_MAX)
            return pk_fail_damaged(err);
        cell->weight = record->weight;
        cell->noise = record->noise;
        if (!pk_vec_push(&walk->changes, change, err) || !read_ahead(walk, err))
            return false;
    }
    return true;
}

bool pk_level_walk_to(struct pk_level_walk *walk, int64_t time, struct pk_error *err) {
    while (walk->next_time < time)
        if (!pk_level_walk_step(walk, err))
            return false;
    return true;
}

bool pk_level_peak_time(const struct pk_run *run, uint32_t profile, uint32_t measure, int64_t from, int64_t to,
                        int64_t *time, struct pk_error *err) {
    struct pk_level_walk walk;
    bool ok = pk_level_walk_open(run, profile, measure, &walk, err) && pk_level_walk_to(&walk, from + 1, err);
    struct pk_clock clock;
    pk_clock_read(run, profile, &clock);
    pk_weight highest = -1;
    to = to < clock.end ? to : clock.end;
    *time = from;
    for (int64_t now = from, longest = 0; ok; ok = pk_level_walk_step(&walk, err)) {
        int64_t lasted = (walk.next_time < to ? walk.next_time : to) - now;
        if (walk.total > highest || (walk.total == highest && lasted > longest)) {
            highest = walk.total;
            longest = lasted;
            *time = now;
        }
        if ((now = walk.next_time) >= to)
            break;
    }
    pk_level_walk_close(&walk);
    return ok;
}

/* The sink's side. */

bool pk_events_level(struct pk_events *events, int64_t time_ns, uint32_t measure, const struct pk_level_step *step,
                     struct pk_error *err) {
    uint32_t index;
    if (!pk_vec_extend(&events->levels, (size_t)measure + 1, err) ||
        !pk_level_cells_find(&events->levels.items[measure], step->stack, step->labels, &index, err))
        return false;
    struct pk_level_cell *cell = &events->levels.items[measure].list.items[index];
    cell->weight += pk_weight_of(step->bytes);
    if (cell->weight < 0 || cell->weight > PK_WEIGHT_MAX)
        return pk_fail(err, PK_E_LIMIT, "an amount of memory would overflow 64 bits");
    cell->noise.observations += (uint64_t)step->observations;
    cell->noise.variance += step->variance;
    if (!cell->noise.observations || cell->noise.variance < 0)
        cell->noise.variance = 0;
    events->tick_measures |= (uint64_t)1 << measure;
    time_ns = pk_time_clamp(time_ns);
    events->level_time = time_ns > events->level_time ? time_ns : events->level_time;
    struct pk_record record = {events->level_time, step->stack,         step->labels, measure,
                               cell->weight,       .noise = cell->noise};
    return pk_journal_add(&events->level_journal, events->run, &record, err);
}

static bool sum_up(struct pk_run *run, uint32_t measure, enum pk_measure_moment moment, struct pk_error *err) {
    uint32_t profile = pk_run_profile_index(run), sample;
    int64_t time = PK_LATEST_TIME;
    struct pk_level_walk walk = {0};
    bool ok = (moment == PK_MOMENT_LAST || pk_level_peak_time(run, profile, measure, 0, INT64_MAX, &time, err)) &&
              pk_level_walk_open(run, profile, measure, &walk, err) && pk_level_walk_to(&walk, time + 1, err);
    for (size_t i = 0; ok && i < walk.cells.list.count; i++) {
        const struct pk_level_cell *cell = &walk.cells.list.items[i];
        ok = !cell->weight || (pk_run_sample(run, cell->stack, cell->labels, &sample, err) &&
                               pk_run_add(run, sample, measure, cell->weight, cell->noise, err));
    }
    pk_level_walk_close(&walk);
    return ok;
}

bool pk_levels_finish(struct pk_events *events, struct pk_error *err) {
    struct pk_run *run = events->run;
    bool ok = pk_journal_flush(&events->level_journal, run, err);
    for (uint32_t i = 0; ok && i < events->levels.count; i++)
        if (events->levels.items[i].list.count)
            ok = sum_up(run, i, pk_measure_type(pk_run_text(run, run->measures.items[i].name))->moment, err);
    return ok;
}
