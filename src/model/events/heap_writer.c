/* The second pass over heap events: see sink.h. */
#include "model/events/segment_job.h"
#include "model/events/sink.h"

#include <stdio.h>

static const struct pk_note_kind rounded_sizes = {
    "heap.rounded-sizes", PK_NOTE_HINT,
    .wording = "Blocks come in so many sizes that some are grouped and filtered by a size that is rounded, by up to "
               "7%. Their bytes are not rounded.",
    .concerns = "bytes"};

enum {
    MOST_EVENTS = 1 << 18,      /* in a segment */
    MOST_OWN_CHARGES = 1 << 16, /* likewise */
    JOBS = 3,                   /* segments that are compressed at a time */
};

struct writer {
    struct pk_run *run;
    struct pk_blocks *blocks;
    const struct pk_clock *clock;
    struct pk_heap_index index;
    uint32_t *cells; /* by shape and lifetime; 0 until it is needed */
    struct pk_segment segment;
    struct pk_segment_job jobs[JOBS];
    size_t oldest_job;
};

static bool label_lifetime(struct writer *w, uint32_t lifetime, pk_labels_id *labels, struct pk_error *err) {
    if (lifetime > PK_LIFETIME_LONGEST) {
        char text[64] = PK_NEVER_FREED;
        if (lifetime == PK_LIFETIME_UNRESOLVED)
            snprintf(text, sizeof text, "< %g ms", (double)w->clock->resolution / 1e6);
        return pk_run_set_label(w->run, labels, PK_LABEL_LIFETIME, pk_text_of(text), err);
    }
    int64_t least = lifetime ? 100 : 0;
    for (uint32_t i = 0; i < lifetime; i++)
        least *= 10;
    return pk_run_set_number_label(w->run, labels, PK_LABEL_LIFETIME, least, PK_UNIT_NS, err);
}

static bool add_cell(struct writer *w, uint32_t shape_id, uint32_t lifetime, uint32_t *id, struct pk_error *err) {
    const struct pk_shape *shape = &w->blocks->shapes.items[shape_id];
    struct pk_cell cell = {.stack = shape->stack, .labels = shape->labels, .unit = shape_id};
    if (!w->clock->has_snapshots &&
        (!pk_run_set_number_label(w->run, &cell.labels, PK_LABEL_SIZE, (int64_t)shape->size, PK_UNIT_BYTES, err) ||
         !label_lifetime(w, lifetime, &cell.labels, err)))
        return false;
    *id = (uint32_t)w->index.cells.count;
    return pk_vec_push(&w->index.cells, cell, err) &&
           pk_vec_push(&w->index.bytes, w->index.units.items[shape_id].bytes, err);
}

static bool end_segment(struct writer *w, struct pk_error *err) {
    if (!w->segment.codes.count)
        return true;
    struct pk_segment_job *job = &w->jobs[w->oldest_job++ % JOBS];
    return pk_segment_job_finish(job, w->run, &w->index, err) && pk_segment_job_start(job, &w->segment, &w->index, err);
}

static bool write_index(struct writer *w, struct pk_error *err) {
    for (size_t i = 0; i < JOBS; i++)
        if (!pk_segment_job_finish(&w->jobs[w->oldest_job++ % JOBS], w->run, &w->index, err))
            return false;
    struct pk_codec codec = {0};
    struct pk_out plain = {0};
    pk_heap_index_write(&w->index, &plain);
    bool ok = pk_codec_write(&codec, w->run, PK_CHUNK_HEAP_INDEX, 0, w->clock->end - 1, &plain, err);
    pk_out_fini(&plain);
    pk_codec_fini(&codec);
    return ok;
}

static bool is_time(uint32_t word) {
    return (word >> PK_LIFETIME_SHIFT & PK_LIFETIME_MASK) == PK_WORD_IS_TIME;
}

static bool read_time(struct pk_spool *spool, uint32_t word, int64_t *time, struct pk_error *err) {
    *time += word >> PK_SHAPE_SHIFT;
    return word >> PK_SHAPE_SHIFT || pk_spool_get_value(spool, time, sizeof *time, err);
}

static inline bool add_event(struct writer *w, uint32_t word, int64_t time, struct pk_error *err) {
    struct pk_segment *segment = &w->segment;
    uint32_t event = (uint32_t)segment->codes.count, *cell = &w->cells[word >> PK_LIFETIME_SHIFT];
    if (!*cell && (word & PK_OP_MASK) != PK_OP_SNAPSHOT &&
        !add_cell(w, word >> PK_SHAPE_SHIFT, word >> PK_LIFETIME_SHIFT & PK_LIFETIME_MASK, cell, err))
        return false;
    if (!event || segment->moments.items[segment->moments.count - 1].time != time) {
        struct pk_moment moment = {time, event};
        if (!pk_vec_push(&segment->moments, moment, err))
            return false;
    }
    if (word & PK_OWN_CHARGE) {
        struct pk_own_charge own = {.event = event};
        if (!pk_spool_get_value(&w->blocks->spool, &own.charge, sizeof own.charge, err) ||
            !pk_vec_push(&segment->charges, own, err))
            return false;
    }
    return pk_vec_push(&segment->codes, *cell << PK_CELL_SHIFT | (word & (PK_OWN_CHARGE | PK_OP_MASK)), err);
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Most events are in a cell that exists, bring no charge, and come soon after the last. This takes the run of those
 * before `end_time` that the spool has at hand and the segment has room for. It follows an event at `*time`. */
static void add_plain_events(struct writer *w, int64_t *time, int64_t end_time) {
    struct pk_spool *spool = &w->blocks->spool;
    struct pk_segment *segment = &w->segment;
    size_t used = segment->codes.count, moments = segment->moments.count;
    size_t room = least(least(segment->codes.capacity, MOST_EVENTS) - least(used, MOST_EVENTS),
                        segment->moments.capacity - moments);
    const uint32_t *word = spool->words.items + spool->next, *end = spool->words.items + spool->words.count;
    uint32_t *codes = segment->codes.items;
    int64_t now = *time;
    for (; room && end - word >= 2; room--) {
        bool moves = is_time(word[0]);
        uint32_t event = word[moves], step = moves ? word[0] >> PK_SHAPE_SHIFT : 0;
        if (moves != (step != 0) || now + step >= end_time || is_time(event) || event & PK_OWN_CHARGE)
            break;
        uint32_t cell = w->cells[event >> PK_LIFETIME_SHIFT];
        if (!cell)
            break;
        now += step;
        segment->moments.items[moments] = (struct pk_moment){now, (uint32_t)used};
        moments += moves;
        codes[used++] = cell << PK_CELL_SHIFT | (event & PK_OP_MASK);
        word += 1 + moves;
    }
    *time = now;
    segment->codes.count = used;
    segment->moments.count = moments;
    spool->next = (size_t)(word - spool->words.items);
}

/* Segments end on the grid that timelines use, so that those need no replay, and never inside a snapshot. */
static bool write_segments(struct writer *w, struct pk_error *err) {
    struct pk_spool *spool = &w->blocks->spool;
    const struct pk_segment *segment = &w->segment;
    int64_t width = pk_slice_width(w->clock->end, PK_GRID_SLICES), time = 0, next_line = width;
    while (pk_spool_has_more(spool)) {
        uint32_t word;
        if (!pk_spool_get(spool, &word, err))
            return false;
        bool ends;
        if (is_time(word)) {
            if (!read_time(spool, word, &time, err))
                return false;
            ends = time >= next_line && segment->codes.count >= PK_FEWEST_CHECKPOINTED;
            if (time >= next_line)
                next_line = (time / width + 1) * width;
        } else {
            if (!add_event(w, word, time, err))
                return false;
            add_plain_events(w, &time, next_line);
            ends = (segment->codes.count >= MOST_EVENTS || segment->charges.count >= MOST_OWN_CHARGES) &&
                   (word & PK_OP_MASK) != PK_OP_ADJUST;
        }
        if (ends && !end_segment(w, err))
            return false;
    }
    return end_segment(w, err);
}

static bool write_chunks(struct pk_events *events, const struct pk_clock *clock, struct pk_error *err) {
    struct pk_blocks *blocks = &events->blocks;
    struct writer w = {.run = events->run, .blocks = blocks, .clock = clock};
    bool ok = pk_spool_rewind(&blocks->spool, err) &&
              pk_array_new(w.cells, blocks->shapes.count * (PK_LIFETIME_MASK + 1), err) &&
              pk_vec_extend(&w.index.units, blocks->shapes.count, err) && pk_vec_extend(&w.index.cells, 1, err) &&
              pk_vec_extend(&w.index.bytes, 1, err);
    for (size_t i = 1; ok && i < blocks->shapes.count; i++)
        if (!blocks->shapes.items[i].has_own_charges)
            w.index.units.items[i] = pk_shape_charge(&blocks->shapes.items[i]);
    ok = ok && write_segments(&w, err) && write_index(&w, err);
    for (size_t i = 0; i < JOBS; i++)
        pk_segment_job_fini(&w.jobs[i]);
    pk_heap_index_fini(&w.index);
    free(w.cells);
    pk_segment_fini(&w.segment);
    return ok;
}

/* The summed measures. They are read back from the chunks, so a window over the whole profile agrees with them. */

static bool add_measure(struct pk_events *events, const struct pk_heap *heap, const struct pk_tally *tally,
                        const char *name, struct pk_error *err) {
    bool objects = pk_heap_measure_named(name)->objects;
    uint32_t measure, sample;
    if (objects && events->blocks.has_snapshots)
        return true;
    if (!pk_run_measure(events->run, name, pk_measure_unit(name), events->options.accuracy, &measure, err))
        return false;
    for (uint32_t id = 0; pk_tally_next(tally, &id); id++) {
        const struct pk_cell *cell = &heap->index.cells.items[id];
        struct pk_charge charge = pk_heap_charge(heap, tally, id);
        pk_weight weight = pk_charge_weight(&charge, objects);
        if (weight && (!pk_run_sample(events->run, cell->stack, cell->labels, &sample, err) ||
                       !pk_run_add(events->run, sample, measure, weight, pk_charge_noise(&charge, objects), err)))
            return false;
    }
    return true;
}

static bool sum_afresh(struct pk_heap *heap, enum pk_flow flow, uint64_t to, struct pk_tally *tally,
                       struct pk_error *err) {
    pk_tally_clear(tally);
    return pk_heap_sum(heap, flow, 0, to, tally, err);
}

static bool add_measures(struct pk_events *events, struct pk_heap *heap, struct pk_tally *tally, struct pk_swing whole,
                         struct pk_error *err) {
    if (!events->blocks.has_snapshots &&
        (!sum_afresh(heap, PK_FLOW_ALLOCATED, heap->end, tally, err) ||
         !add_measure(events, heap, tally, "bytes", err) || !add_measure(events, heap, tally, "allocs", err)))
        return false;
    if (!sum_afresh(heap, PK_FLOW_LIVE, whole.rise_end, tally, err) || !add_measure(events, heap, tally, "peak", err) ||
        !pk_heap_sum(heap, PK_FLOW_LIVE, whole.rise_end, heap->end, tally, err) ||
        !pk_heap_sum(heap, PK_FLOW_EXITED, 0, heap->end, tally, err) ||
        !add_measure(events, heap, tally, "live", err) || !add_measure(events, heap, tally, "live-objects", err))
        return false;
    if (events->options.temporaries && (!sum_afresh(heap, PK_FLOW_TEMPORARY, heap->end, tally, err) ||
                                        !add_measure(events, heap, tally, "temporary", err)))
        return false;
    return !events->options.promotions || (sum_afresh(heap, PK_FLOW_PROMOTED, heap->end, tally, err) &&
                                           add_measure(events, heap, tally, "promoted", err));
}

bool pk_heap_write(struct pk_events *events, struct pk_clock *clock, struct pk_error *err) {
    struct pk_run *run = events->run;
    struct pk_heap heap = {0};
    struct pk_tally tally = {0};
    struct pk_swing whole = {0};
    pk_blocks_forget_live(&events->blocks);
    bool ok = pk_clock_write(run, clock, err) && write_chunks(events, clock, err);
    pk_blocks_fini(&events->blocks);
    ok = ok && pk_heap_open(run, pk_run_profile_index(run), &heap, err) &&
         pk_heap_swing(&heap, NULL, 0, heap.end, &whole, err) && add_measures(events, &heap, &tally, whole, err);
    pk_heap_close(&heap);
    pk_tally_fini(&tally);
    clock->peak_time = whole.highest_time;
    return ok && pk_clock_write(run, clock, err) &&
           (!events->blocks.rounded_sizes || pk_run_add_note(run, &rounded_sizes, NULL, err));
}
