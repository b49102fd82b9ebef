#include "report/time/readings.h"

#include "base/containers/map.h"
#include "model/events/events.h"
#include "model/events/journal.h"

static const struct pk_note_kind one_profile = {"readings.one-profile", PK_NOTE_HINT,
                                                .wording = "RSS, counters and marks are those of profile {} alone."};
static const struct pk_note_kind too_many = {"readings.too-many", PK_NOTE_CAUTION,
                                             .wording = "Only the first {} counters and {} marks are shown."};

enum { MOST_COUNTERS = 64, MOST_MARKS = 10000 };

/* What is kept of a counter's readings in the slice that it has reached. */
struct pending {
    bool any;
    size_t slice;
    struct pk_reading kept[3]; /* the lowest, the highest and the last */
};

struct collector {
    struct pk_timeline *timeline;
    const struct pk_run *run;
    const pk_edges *edges;
    struct pk_map counter_ids, mark_ids; /* one more than the index, by name and by name and slice */
    struct pending pending[MOST_COUNTERS];
    bool left_some_out;
};

static int compare_readings(const void *a, const void *b) {
    const struct pk_reading *x = a, *y = b;
    return PK_ORDER(x->time, y->time);
}

static int compare_marks(const void *a, const void *b) {
    const struct pk_mark *x = a, *y = b;
    return x->time != y->time ? PK_ORDER(x->time, y->time) : strcmp(x->name, y->name);
}

static int compare_counters(const void *a, const void *b) {
    const struct pk_counter *x = a, *y = b;
    return x->is_rss != y->is_rss ? PK_ORDER(y->is_rss, x->is_rss) : strcmp(x->name, y->name);
}

static bool is_same(struct pk_reading a, struct pk_reading b) {
    return a.time == b.time && a.value == b.value;
}

static bool flush(struct pending *pending, struct pk_counter *counter, struct pk_error *err) {
    const struct pk_reading *kept = pending->kept;
    size_t first = kept[1].time < kept[0].time;
    struct pk_reading in_order[] = {kept[first], kept[!first], kept[2]};
    for (size_t i = 0; pending->any && i < PK_COUNT(in_order); i++) {
        bool is_repeated = i < 2 && (is_same(in_order[i], in_order[2]) || is_same(in_order[i], in_order[i + 1]));
        if (!is_repeated && !pk_vec_push(&counter->readings, in_order[i], err))
            return false;
    }
    pending->any = false;
    return true;
}

static bool add_reading(struct collector *c, const struct pk_record *record, struct pk_error *err) {
    uint32_t id = pk_map_get(&c->counter_ids, record->name);
    if (!id && c->timeline->counters.count == MOST_COUNTERS)
        return c->left_some_out = true;
    if (!id) {
        struct pk_counter counter = {.name = pk_run_text(c->run, record->name),
                                     .unit = pk_run_text(c->run, record->unit)};
        counter.is_rss = strcmp(counter.name, PK_COUNTER_RSS) == 0;
        id = (uint32_t)c->timeline->counters.count + 1;
        if (!pk_vec_push(&c->timeline->counters, counter, err) || !pk_map_set(&c->counter_ids, record->name, id, err))
            return false;
    }
    struct pending *pending = &c->pending[id - 1];
    struct pk_reading reading = {record->time, record->value};
    size_t slice = pk_slices_find(c->edges, record->time);
    /* One that comes late counts as if it came now, which keeps the readings in order. */
    if (pending->any && compare_readings(&reading, &pending->kept[2]) < 0)
        reading.time = pending->kept[2].time;
    if (slice > pending->slice && !flush(pending, &c->timeline->counters.items[id - 1], err))
        return false;
    if (!pending->any)
        *pending = (struct pending){true, slice, {reading, reading}};
    if (reading.value < pending->kept[0].value)
        pending->kept[0] = reading;
    if (reading.value > pending->kept[1].value)
        pending->kept[1] = reading;
    pending->kept[2] = reading;
    return true;
}

static bool add_mark(struct collector *c, const struct pk_record *record, struct pk_error *err) {
    uint64_t key = pk_pair(record->name, (uint32_t)pk_slices_find(c->edges, record->time));
    uint32_t id = pk_map_get(&c->mark_ids, key);
    if (id) {
        c->timeline->marks.items[id - 1].count++;
        return true;
    }
    if (c->timeline->marks.count == MOST_MARKS)
        return c->left_some_out = true;
    struct pk_mark mark = {record->time, pk_run_text(c->run, record->name), 1};
    return pk_vec_push(&c->timeline->marks, mark, err) &&
           pk_map_set(&c->mark_ids, key, (uint32_t)c->timeline->marks.count, err);
}

static bool collect(struct collector *c, uint32_t profile, struct pk_error *err) {
    struct pk_journal_reader reader = {.run = c->run,
                                       .profile = profile,
                                       .kind = PK_CHUNK_READINGS,
                                       .from = c->edges->items[0],
                                       .to = c->edges->items[c->edges->count - 1]};
    bool ok = true;
    while (ok && (ok = pk_journal_next(&reader, err)) && !reader.at_end)
        ok = reader.record.unit ? add_reading(c, &reader.record, err) : add_mark(c, &reader.record, err);
    for (size_t i = 0; ok && i < c->timeline->counters.count; i++)
        ok = flush(&c->pending[i], &c->timeline->counters.items[i], err);
    pk_journal_reader_fini(&reader);
    return ok;
}

bool pk_readings_collect(struct pk_timeline *timeline, const pk_edges *edges, struct pk_error *err) {
    const struct pk_run *run = timeline->selection.run;
    uint32_t profile;
    if (!pk_journal_first_profile(run, PK_CHUNK_READINGS, &profile))
        return true;
    struct collector c = {.timeline = timeline, .run = run, .edges = edges};
    bool ok = collect(&c, profile, err);
    pk_map_fini(&c.counter_ids);
    pk_map_fini(&c.mark_ids);
    pk_vec_sort(&timeline->counters, compare_counters);
    pk_vec_sort(&timeline->marks, compare_marks);
    struct pk_notes *notes = &timeline->selection.notes;
    return ok &&
           (run->profiles.count == 1 || pk_notes_put(notes, &one_profile, PK_NOTE_VALUES(PK_INT(profile + 1)), err)) &&
           (!c.left_some_out ||
            pk_notes_put(notes, &too_many, PK_NOTE_VALUES(PK_INT(MOST_COUNTERS), PK_INT(MOST_MARKS)), err));
}
