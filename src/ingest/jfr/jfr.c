/* Java Flight Recorder files, from the JDK and async-profiler: chunks end to end, each with its own types and pools.
 * One chunk is held at a time, and its events are gone through once for each thing that the next pass needs. */
#include "ingest/jfr/weights.h"
#include "ingest/kit/importer.h"

#include <inttypes.h>

enum { HEADER_BYTES = 68, METADATA = 0, CHECKPOINT = 1, COMPRESSED_INTEGERS = 1, FINAL_CHUNK = 2, SMALL_IDS = 1024 };

static const struct pk_note_kind cut_note = {
    "jfr.truncated", PK_NOTE_SERIOUS,
    "The file is truncated, or its recording had not ended: only the first {bytes} can be read, which cover {ns}.",
    NULL};

struct header {
    uint64_t size, metadata, start_ns, duration_ns, start_ticks, ticks_per_second;
    bool is_finished;
};

struct reader {
    struct pk_run *run;
    struct pk_jfr_types types;
    struct pk_jfr_pools pools;
    struct pk_jfr_scale scale;
    PK_VEC(uint32_t) facts; /* the places of the chunk's wanted events that have no stack */
    uint32_t small_types[SMALL_IDS];
};

static bool sniff(struct pk_text head) {
    return head.length >= 4 && memcmp(head.at, "FLR", 4) == 0;
}

static bool read_header(struct pk_text bytes, struct header *header, struct pk_error *err) {
    struct pk_cursor cur = pk_cursor_over(bytes, 0);
    cur.big_endian = true;
    if (!sniff(pk_cursor_bytes(&cur, 4)))
        return pk_fail(err, PK_E_FORMAT, "expected the start of a chunk");
    unsigned major = pk_cursor_u16(&cur), minor = pk_cursor_u16(&cur);
    if (major != 2)
        return pk_fail(err, PK_E_FORMAT,
                       "it is in version %u.%u of the format. Only 2 is read, as JDK 11 and 8u262 write", major, minor);
    uint64_t checkpoint,
        *fields[] = {&header->size,        &checkpoint,          &header->metadata,        &header->start_ns,
                     &header->duration_ns, &header->start_ticks, &header->ticks_per_second};
    for (size_t i = 0; i < PK_COUNT(fields); i++)
        *fields[i] = pk_cursor_u64(&cur);
    header->is_finished = pk_cursor_u8(&cur) == 0;
    header->metadata = checkpoint ? header->metadata : 0;
    pk_cursor_u16(&cur);
    unsigned flags = pk_cursor_u8(&cur);
    if (!header->metadata)
        return true;
    if ((flags & ~(unsigned)FINAL_CHUNK) != COMPRESSED_INTEGERS)
        return pk_fail(err, PK_E_FORMAT, "a chunk has the flags %u, which are not known", flags);
    if (header->size > PK_MAX_SLURP_BYTES)
        return pk_fail(err, PK_E_LIMIT, "a chunk is larger than %zu MiB, which is the limit", PK_MAX_SLURP_BYTES >> 20);
    return (header->metadata >= HEADER_BYTES && header->metadata < header->size && header->ticks_per_second &&
            header->start_ns <= INT64_MAX / 2 && header->duration_ns <= INT64_MAX / 4) ||
           pk_fail(err, PK_E_FORMAT, "a chunk's header is damaged");
}

/* Moves `*cur` past an event. The result is over its fields, and has failed if the event does not fit. */
static inline struct pk_cursor take_event(struct pk_cursor *cur, uint64_t *type_id) {
    struct pk_cursor front = *cur;
    uint64_t size = pk_jfr_integer(&front);
    struct pk_cursor event = pk_cursor_sub(cur, size);
    pk_cursor_bytes(&event, (uint64_t)(front.at - event.at));
    *type_id = pk_jfr_integer(&event);
    return event;
}

static struct pk_cursor events_from(const struct reader *reader, uint64_t place) {
    struct pk_cursor cur = reader->pools.chunk;
    pk_cursor_bytes(&cur, place);
    return cur;
}

static uint32_t find_type(const struct reader *reader, uint64_t id) {
    return id < SMALL_IDS ? reader->small_types[id] : pk_map_get(&reader->types.by_id, id);
}

static bool blame(const struct reader *reader, size_t place, struct pk_error *err) {
    return pk_wrap(err, "byte %" PRIu64, reader->pools.chunk.base + place);
}

static bool check_event(const struct pk_cursor *event, struct pk_error *err) {
    return pk_cursor_ok(event) || pk_fail(err, PK_E_FORMAT, "an event is damaged: it does not fit its size");
}

static bool read_types(struct reader *reader, uint64_t place, struct pk_error *err) {
    uint64_t id;
    struct pk_cursor cur = events_from(reader, place), event = take_event(&cur, &id);
    if (!check_event(&event, err) || (id != METADATA && !pk_fail(err, PK_E_FORMAT, "expected the metadata")) ||
        !pk_jfr_types_read(&reader->types, &event, err))
        return blame(reader, place, err);
    for (id = CHECKPOINT + 1; id < SMALL_IDS; id++)
        reader->small_types[id] = pk_map_get(&reader->types.by_id, id);
    return true;
}

static bool survey(struct reader *reader, struct pk_error *err) {
    memset(reader->scale.has, 0, sizeof reader->scale.has);
    reader->facts.count = 0;
    for (struct pk_cursor cur = events_from(reader, HEADER_BYTES); pk_cursor_left(&cur);) {
        uint64_t id;
        size_t place = pk_cursor_used(&cur);
        struct pk_cursor event = take_event(&cur, &id);
        enum pk_jfr_kind kind = reader->types.types.items[find_type(reader, id)].kind;
        reader->scale.has[kind] = true;
        if (!check_event(&event, err) || (id == CHECKPOINT && !pk_jfr_pools_add(&reader->pools, &event, err)) ||
            (kind >= PK_JFR_SETTING && kind < PK_JFR_EXECUTION && !pk_vec_push(&reader->facts, (uint32_t)place, err)))
            return blame(reader, place, err);
    }
    return true;
}

static bool read_event(struct reader *reader, struct pk_cursor *cur, bool with_stack, struct pk_error *err) {
    uint64_t id;
    size_t place = pk_cursor_used(cur);
    struct pk_cursor event = take_event(cur, &id);
    uint32_t index = find_type(reader, id);
    const struct pk_jfr_type *type = &reader->types.types.items[index];
    struct pk_jfr_record record;
    if (with_stack && type->kind < PK_JFR_EXECUTION)
        return true;
    pk_jfr_read(&reader->types, index, &event, &record);
    return (check_event(&event, err) && (with_stack ? pk_jfr_weigh(&reader->scale, type, &record, err)
                                                    : pk_jfr_learn(&reader->scale, type->kind, &record, err))) ||
           blame(reader, place, err);
}

static bool read_chunk(struct reader *reader, const struct header *header, struct pk_cursor chunk,
                       struct pk_error *err) {
    struct pk_profile *profile = pk_run_profile(reader->run);
    profile->start_ns = chunk.base ? profile->start_ns : (int64_t)header->start_ns;
    int64_t start_ns = (int64_t)header->start_ns - profile->start_ns;
    if (start_ns + (int64_t)header->duration_ns > profile->duration_ns)
        profile->duration_ns = start_ns + (int64_t)header->duration_ns;
    reader->scale.start_ns = (double)start_ns;
    reader->scale.start_ticks = header->start_ticks;
    reader->scale.tick_ns = 1e9 / (double)header->ticks_per_second;
    pk_jfr_pools_fini(&reader->pools);
    reader->pools = (struct pk_jfr_pools){reader->run, &reader->types, .chunk = chunk};
    bool ok = pk_vec_extend(&reader->pools.entries, 1, err) && read_types(reader, header->metadata, err) &&
              survey(reader, err);
    for (size_t i = 0; ok && i < reader->facts.count; i++) {
        struct pk_cursor cur = events_from(reader, reader->facts.items[i]);
        ok = read_event(reader, &cur, false, err);
    }
    for (struct pk_cursor cur = events_from(reader, HEADER_BYTES); ok && pk_cursor_left(&cur);)
        ok = read_event(reader, &cur, true, err);
    return ok && pk_out_flush(&reader->pools.text, err);
}

/* A chunk's pools come last, so nothing of a cut one can be used. */
static bool stop_early(struct reader *reader, uint64_t offset, struct pk_error *err) {
    if (!pk_run_profile(reader->run)->measures)
        return pk_fail(err, PK_E_FORMAT, "the file is truncated, or its recording has not ended: no chunk is whole");
    return pk_run_add_note(reader->run, &cut_note,
                           PK_NOTE_VALUES(PK_INT(offset), PK_INT(pk_run_profile(reader->run)->duration_ns)), err);
}

static bool read_chunks(struct reader *reader, struct pk_input *input, struct pk_error *err) {
    for (struct pk_text bytes; pk_input_peek(input, HEADER_BYTES, &bytes, err);) {
        uint64_t offset = pk_input_offset(input);
        struct header header = {0};
        if (!bytes.length)
            return true;
        if (bytes.length >= HEADER_BYTES && !read_header(bytes, &header, err))
            return pk_wrap(err, "byte %" PRIu64, offset);
        if (header.metadata && !pk_input_peek(input, header.size, &bytes, err))
            return false;
        if (!header.metadata || bytes.length < header.size)
            return stop_early(reader, offset, err);
        if (!read_chunk(reader, &header, pk_cursor_over((struct pk_text){bytes.at, header.size}, offset), err))
            return false;
        if (!header.is_finished)
            return stop_early(reader, offset + header.size, err);
        pk_input_skip(input, header.size);
    }
    return false;
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.run = import->run, .scale.run = import->run};
    reader.scale.pools = &reader.pools;
    bool ok = pk_events_open(reader.run, (struct pk_events_options){0}, &reader.scale.events, err) &&
              read_chunks(&reader, import->input, err) && pk_jfr_finish(&reader.scale, err) &&
              pk_events_finish(reader.scale.events, err);
    pk_events_close(reader.scale.events);
    pk_map_fini(&reader.scale.labels);
    pk_jfr_pools_fini(&reader.pools);
    pk_jfr_types_fini(&reader.types);
    pk_vec_free(&reader.facts);
    return ok;
}

const struct pk_importer pk_importer_jfr = {.name = "jfr",
                                            .description = "Java Flight Recorder (the JDK, async-profiler)",
                                            .extensions = "jfr",
                                            .sniff = sniff,
                                            .load = load};
