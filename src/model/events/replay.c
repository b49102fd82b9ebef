#include "model/events/replay.h"

static const char *const op_kinds[] = {
    [PK_OP_ALLOC] = "alloc",     [PK_OP_FREE] = "free",         [PK_OP_FREE_TEMPORARY] = "free",
    [PK_OP_PROMOTE] = "promote", [PK_OP_EXIT] = "exit",         [PK_OP_DISCARD] = "discard",
    [PK_OP_ADJUST] = "change",   [PK_OP_SNAPSHOT] = "snapshot",
};

enum pk_stream pk_stream_of(const char *kind) {
    if (strcmp(kind, "counter") == 0 || strcmp(kind, "mark") == 0)
        return PK_STREAM_READINGS;
    return strcmp(kind, "tick") == 0 ? PK_STREAM_TICKS : PK_STREAM_HEAP;
}

static void take_heap_event(struct pk_replay *replay) {
    const struct pk_segment *segment = &replay->heap.segment;
    while (replay->moment + 1 < segment->moments.count &&
           segment->moments.items[replay->moment + 1].first <= replay->next)
        replay->moment++;
    uint32_t code = segment->codes.items[replay->next++], op = code & PK_OP_MASK;
    const struct pk_cell *cell = &replay->heap.index.cells.items[code >> PK_CELL_SHIFT];
    const struct pk_charge *charge = code & PK_OWN_CHARGE ? &segment->charges.items[replay->charge++].charge
                                                          : &replay->heap.index.units.items[cell->unit];
    replay->event = (struct pk_event){
        .profile = replay->event.profile,
        .time = segment->moments.items[replay->moment].time,
        .kind = op == PK_OP_ALLOC && !charge->objects ? "grow" : op_kinds[op],
        .unit = op == PK_OP_SNAPSHOT ? NULL : PK_UNIT_BYTES,
        .weight = charge->bytes,
        .objects = charge->objects,
        .has_stack = op != PK_OP_SNAPSHOT,
        .has_objects = op < PK_OP_ADJUST,
        .is_temporary = op == PK_OP_FREE_TEMPORARY,
        .stack = cell->stack,
        .labels = cell->labels,
    };
}

static bool next_of_heap(struct pk_replay *replay, bool *found, struct pk_error *err) {
    while (!*found && replay->segment < replay->heap.index.segments.count) {
        const struct pk_segment_entry *entry = &replay->heap.index.segments.items[replay->segment];
        if (replay->next == entry->count || entry->events->end_ns < replay->from ||
            entry->events->start_ns >= replay->to) {
            replay->segment++;
            replay->next = replay->moment = replay->charge = 0;
            continue;
        }
        if (!pk_heap_load(&replay->heap, entry, err))
            return false;
        take_heap_event(replay);
        *found = replay->event.time >= replay->from && replay->event.time < replay->to;
    }
    return true;
}

static bool next_of_journal(struct pk_replay *replay, bool *found, struct pk_error *err) {
    if (!pk_journal_next(&replay->journal, err))
        return false;
    *found = !replay->journal.at_end;
    const struct pk_run *run = replay->run;
    const struct pk_record *record = &replay->journal.record;
    struct pk_event *event = &replay->event;
    *event = (struct pk_event){.profile = event->profile, .time = record->time};
    if (*found && replay->stream == PK_STREAM_TICKS) {
        event->kind = "tick";
        event->name = pk_run_text(run, run->measures.items[record->measure].name);
        event->unit = pk_run_text(run, run->measures.items[record->measure].unit);
        event->weight = record->weight;
        event->has_stack = true;
        event->stack = record->stack;
        event->labels = record->labels;
    } else if (*found) {
        event->kind = record->unit ? "counter" : "mark";
        event->name = pk_run_text(run, record->name);
        event->unit = record->unit ? pk_run_text(run, record->unit) : NULL;
        event->weight = pk_weight_of(record->value);
    }
    return true;
}

/* Leaves `is_open` false if the stream is not wanted, or the profile lacks it. */
static bool open_stream(struct pk_replay *replay, struct pk_error *err) {
    struct pk_clock clock;
    uint32_t profile = replay->event.profile;
    replay->is_open = replay->streams >> replay->stream & 1 && pk_clock_read(replay->run, profile, &clock) &&
                      (replay->stream != PK_STREAM_HEAP || clock.has_heap);
    replay->segment = 0;
    replay->journal = (struct pk_journal_reader){
        .run = replay->run,
        .profile = profile,
        .kind = replay->stream == PK_STREAM_TICKS ? PK_CHUNK_TICKS : PK_CHUNK_READINGS,
        .from = replay->from,
        .to = replay->to,
    };
    return !replay->is_open || replay->stream != PK_STREAM_HEAP ||
           pk_heap_open(replay->run, profile, &replay->heap, err);
}

bool pk_replay_next(struct pk_replay *replay, struct pk_error *err) {
    while (replay->event.profile < replay->run->profiles.count) {
        bool found = false;
        if (!replay->is_open && !open_stream(replay, err))
            return false;
        if (replay->is_open &&
            !(replay->stream == PK_STREAM_HEAP ? next_of_heap : next_of_journal)(replay, &found, err))
            return false;
        if (found)
            return true;
        pk_replay_fini(replay);
        replay->stream = (replay->stream + 1) % PK_STREAM_COUNT;
        replay->event.profile += replay->stream == PK_STREAM_HEAP;
    }
    replay->at_end = true;
    return true;
}

void pk_replay_fini(struct pk_replay *replay) {
    pk_heap_close(&replay->heap);
    pk_journal_reader_fini(&replay->journal);
    replay->heap = (struct pk_heap){0};
    replay->is_open = false;
}
