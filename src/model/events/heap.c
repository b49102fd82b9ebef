#include "model/events/heap.h"

static const struct pk_heap_measure measures[] = {
    {"bytes", PK_FLOW_ALLOCATED, false},   {"allocs", PK_FLOW_ALLOCATED, true}, {"live", PK_FLOW_LIVE, false},
    {"live-objects", PK_FLOW_LIVE, true},  {"peak", PK_FLOW_LIVE, false},       {"temporary", PK_FLOW_TEMPORARY, true},
    {"promoted", PK_FLOW_PROMOTED, false},
};

const struct pk_heap_measure *pk_heap_measure_named(const char *name) {
    for (size_t i = 0; i < PK_COUNT(measures); i++)
        if (strcmp(measures[i].name, name) == 0)
            return &measures[i];
    return NULL;
}

void pk_heap_index_write(const struct pk_heap_index *index, struct pk_out *out) {
    pk_out_varint(out, index->units.count);
    for (size_t i = 0; i < index->units.count; i++)
        pk_charge_write(out, &index->units.items[i]);
    pk_out_varint(out, index->cells.count);
    for (size_t i = 0; i < index->cells.count; i++) {
        pk_out_varint(out, index->cells.items[i].stack);
        pk_out_varint(out, index->cells.items[i].labels);
        pk_out_varint(out, index->cells.items[i].unit);
    }
    pk_out_varint(out, index->segments.count);
    for (size_t i = 0; i < index->segments.count; i++) {
        const struct pk_segment_entry *entry = &index->segments.items[i];
        pk_out_varint(out, entry->count);
        pk_out_weight(out, entry->swing.change);
        pk_out_weight(out, entry->swing.highest);
        pk_out_weight(out, entry->swing.lowest);
        pk_out_varint(out, entry->swing.rise_end);
        pk_out_zigzag(out, entry->swing.highest_time);
    }
}

void pk_heap_index_fini(struct pk_heap_index *index) {
    pk_vec_free(&index->units);
    pk_vec_free(&index->cells);
    pk_vec_free(&index->segments);
    pk_vec_free(&index->bytes);
}

static bool read_cells(struct pk_heap *heap, struct pk_cursor *cur, struct pk_error *err) {
    struct pk_heap_index *index = &heap->index;
    size_t units = pk_cursor_id(cur, pk_cursor_left(cur));
    if (!pk_vec_extend(&index->units, units, err))
        return false;
    for (size_t i = 0; i < units; i++)
        index->units.items[i] = pk_charge_read(cur);
    size_t cells = pk_cursor_id(cur, pk_cursor_left(cur));
    if (!units || !cells)
        return pk_fail_damaged(err);
    if (!pk_vec_extend(&index->cells, cells, err) || !pk_vec_extend(&index->bytes, cells, err))
        return false;
    for (size_t i = 0; i < cells; i++) {
        struct pk_cell *cell = &index->cells.items[i];
        cell->stack = pk_cursor_id(cur, pk_tree_size(&heap->run->stacks));
        cell->labels = pk_cursor_id(cur, heap->run->label_sets.count);
        cell->unit = pk_cursor_id(cur, units);
        index->bytes.items[i] = index->units.items[cell->unit].bytes;
    }
    return true;
}

/* Whether every event could be of the heaviest unit, and the sum still be far within a weight's 128 bits. */
static bool sums_fit(const struct pk_heap *heap) {
    pk_weight most = ((pk_weight)1 << 120) / (heap->end + 1);
    for (size_t i = 0; i < heap->index.units.count; i++) {
        const struct pk_charge *unit = &heap->index.units.items[i];
        if (pk_weight_abs(unit->bytes) > most || pk_weight_abs(unit->objects) > most)
            return false;
    }
    return true;
}

static bool read_index(struct pk_heap *heap, const struct pk_chunk *chunk, struct pk_error *err) {
    struct pk_cursor cur;
    if (!pk_codec_read(&heap->codec, heap->run, chunk, &cur, err) || !read_cells(heap, &cur, err))
        return false;
    if (pk_cursor_varint(&cur) != heap->index.segments.count)
        return pk_fail_damaged(err);
    for (size_t i = 0; i < heap->index.segments.count; i++) {
        struct pk_segment_entry *entry = &heap->index.segments.items[i];
        entry->start = heap->end;
        entry->count = pk_cursor_id(&cur, UINT32_MAX);
        entry->swing.change = pk_cursor_weight(&cur);
        entry->swing.highest = pk_cursor_weight(&cur);
        entry->swing.lowest = pk_cursor_weight(&cur);
        entry->swing.rise_end = pk_cursor_id(&cur, entry->count + 1);
        pk_cursor_step(&cur, &entry->swing.highest_time);
        heap->end += entry->count;
    }
    return (pk_cursor_ok(&cur) && sums_fit(heap)) || pk_fail_damaged(err);
}

bool pk_heap_open(const struct pk_run *run, uint32_t profile, struct pk_heap *out, struct pk_error *err) {
    *out = (struct pk_heap){.run = run};
    struct pk_segment_entry *newest = NULL;
    for (size_t i = 0; i < run->chunks.count; i++) {
        const struct pk_chunk *chunk = &run->chunks.items[i];
        if (chunk->profile != profile)
            continue;
        if (chunk->kind == PK_CHUNK_HEAP_INDEX)
            return read_index(out, chunk, err);
        if (chunk->kind == PK_CHUNK_HEAP_EVENTS) {
            if (!pk_vec_push(&out->index.segments, (struct pk_segment_entry){.events = chunk}, err))
                return false;
            newest = &out->index.segments.items[out->index.segments.count - 1];
        } else if (newest && chunk->kind == PK_CHUNK_HEAP_LIVE) {
            newest->live = chunk;
        } else if (newest && chunk->kind == PK_CHUNK_HEAP_FLOWS) {
            newest->flows = chunk;
        }
    }
    return pk_fail_damaged(err);
}

void pk_heap_close(struct pk_heap *heap) {
    pk_heap_index_fini(&heap->index);
    pk_segment_fini(&heap->segment);
    pk_codec_fini(&heap->codec);
    pk_codec_fini(&heap->live_codec);
}

bool pk_heap_load(struct pk_heap *heap, const struct pk_segment_entry *entry, struct pk_error *err) {
    if (heap->loaded == entry)
        return true;
    heap->loaded = NULL;
    struct pk_cursor cur;
    if (!pk_codec_read(&heap->codec, heap->run, entry->events, &cur, err) ||
        !pk_segment_read(&heap->segment, &cur, heap->index.cells.count, err))
        return false;
    if (heap->segment.codes.count != entry->count)
        return pk_fail_damaged(err);
    heap->loaded = entry;
    return true;
}

bool pk_heap_find(struct pk_heap *heap, int64_t time, uint64_t *position, struct pk_error *err) {
    *position = heap->end;
    for (size_t i = 0; i < heap->index.segments.count; i++) {
        const struct pk_segment_entry *entry = &heap->index.segments.items[i];
        if (entry->events->end_ns < time)
            continue;
        *position = entry->start;
        if (entry->events->start_ns >= time)
            break;
        if (!pk_heap_load(heap, entry, err))
            return false;
        *position += pk_segment_find(&heap->segment, time);
        break;
    }
    return true;
}

/* The events of one segment that lie in a range of positions. */
struct part {
    const struct pk_segment_entry *entry;
    size_t from, to;
};

static bool part_of(const struct pk_segment_entry *entry, uint64_t from, uint64_t to, struct part *part) {
    if (from >= to || entry->start >= to || entry->start + entry->count <= from)
        return false;
    *part = (struct part){entry, from > entry->start ? from - entry->start : 0,
                          to - entry->start < entry->count ? to - entry->start : entry->count};
    return true;
}

static bool sum_from_live(struct pk_heap *heap, struct part part, struct pk_tally *tally, struct pk_error *err) {
    if (heap->live_chunk != part.entry->live) {
        heap->live_chunk = NULL;
        if (!pk_codec_read(&heap->live_codec, heap->run, part.entry->live, &heap->live_content, err))
            return false;
        heap->live_chunk = part.entry->live;
    }
    struct pk_cursor cur = heap->live_content;
    return pk_tally_read(part.from == 0 ? tally : NULL, &cur, part.entry->count, err) &&
           pk_tally_read(part.to == part.entry->count ? tally : NULL, &cur, part.entry->count, err);
}

static bool sum_from_flows(struct pk_heap *heap, struct part part, enum pk_flow flow, struct pk_tally *tally,
                           struct pk_error *err) {
    struct pk_cursor cur;
    bool ok = pk_codec_read(&heap->codec, heap->run, part.entry->flows, &cur, err);
    for (enum pk_flow next = PK_FLOW_ALLOCATED; ok && next <= flow; next++)
        ok = pk_tally_read(next == flow ? tally : NULL, &cur, part.entry->count, err);
    return ok;
}

static bool sum_part(struct pk_heap *heap, struct part part, enum pk_flow flow, struct pk_tally *tally,
                     struct pk_error *err) {
    const struct pk_segment_entry *entry = part.entry;
    bool from_start = part.from == 0, to_end = part.to == entry->count;
    if (flow == PK_FLOW_LIVE && entry->live && (from_start || part.from == entry->swing.rise_end) &&
        (to_end || part.to == entry->swing.rise_end))
        return sum_from_live(heap, part, tally, err);
    if (flow != PK_FLOW_LIVE && entry->flows && from_start && to_end)
        return sum_from_flows(heap, part, flow, tally, err);
    return pk_heap_load(heap, entry, err) && pk_segment_sum(&heap->segment, flow, part.from, part.to, tally, err);
}

bool pk_heap_sum(struct pk_heap *heap, enum pk_flow flow, uint64_t from, uint64_t to, struct pk_tally *tally,
                 struct pk_error *err) {
    if (!pk_tally_reserve(tally, heap->index.cells.count, err))
        return false;
    struct part part;
    for (size_t i = 0; i < heap->index.segments.count; i++)
        if (part_of(&heap->index.segments.items[i], from, to, &part) && !sum_part(heap, part, flow, tally, err))
            return false;
    return true;
}

bool pk_heap_swing(struct pk_heap *heap, const struct pk_level *level, uint64_t from, uint64_t to, struct pk_swing *out,
                   struct pk_error *err) {
    *out = (struct pk_swing){.rise_end = from};
    struct pk_level all_bytes = {.weights = heap->index.bytes.items};
    struct part part;
    for (size_t i = 0; i < heap->index.segments.count; i++) {
        if (!part_of(&heap->index.segments.items[i], from, to, &part))
            continue;
        struct pk_swing next = part.entry->swing;
        if (level || part.to - part.from < part.entry->count) {
            if (!pk_heap_load(heap, part.entry, err))
                return false;
            next = pk_segment_swing(&heap->segment, level ? *level : all_bytes, part.from, part.to);
        }
        if (out->change + next.highest > out->highest) {
            out->highest = out->change + next.highest;
            out->rise_end = part.entry->start + next.rise_end;
            out->highest_time = next.highest_time;
        }
        if (out->change + next.lowest < out->lowest)
            out->lowest = out->change + next.lowest;
        out->change += next.change;
    }
    return true;
}
