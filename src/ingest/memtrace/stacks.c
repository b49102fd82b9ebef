#include "ingest/memtrace/stacks.h"

enum { LIST_LENGTH = 31, NEW_NAME = 31, CACHE_SLOTS = 1 << 14, NO_CHECK = 0xffff, UNKNOWN_LINE = (1 << 20) - 1 };

/* Recent names, newest first. An entry keeps its slot until it falls off the end, and its successor takes the slot. */
struct recent {
    pk_string_id names[LIST_LENGTH]; /* by slot */
    uint8_t slots[LIST_LENGTH];
    uint8_t count;
};

/* The stack up to one entry of a backtrace. */
struct step {
    pk_stack_id stack;
    uint32_t depth;
};

struct pk_memtrace_decoder {
    struct recent files;
    /* By the file's slot. So a new file inherits the list of the one that it pushed off, which format 1 relies on. */
    struct recent functions[LIST_LENGTH];
    uint64_t codes[CACHE_SLOTS];
    uint16_t next[CACHE_SLOTS];
    PK_VEC(struct step) backtrace;
};

void pk_memtrace_locations_fini(struct pk_memtrace_locations *locations) {
    pk_map_fini(&locations->starts);
    pk_vec_free(&locations->frames);
}

bool pk_memtrace_decoder_new(struct pk_memtrace_decoder **out, struct pk_error *err) {
    return pk_array_new(*out, 1, err);
}

void pk_memtrace_decoder_free(struct pk_memtrace_decoder *decoder) {
    if (decoder)
        pk_vec_free(&decoder->backtrace);
    free(decoder);
}

bool pk_memtrace_check_cache(const struct pk_memtrace_decoder *decoder, struct pk_cursor *cur) {
    uint16_t slot = pk_cursor_u16(cur), next = pk_cursor_u16(cur);
    uint64_t code = pk_cursor_u64(cur);
    return slot == NO_CHECK || (slot < CACHE_SLOTS && decoder->next[slot] == next && decoder->codes[slot] == code);
}

/* Moves the entry at `index`, or a new one, to the front. */
static bool take_name(struct pk_run *run, struct recent *list, unsigned index, struct pk_cursor *cur,
                      pk_string_id *name, struct pk_error *err) {
    if (index == NEW_NAME) {
        if (list->count < LIST_LENGTH) {
            list->slots[list->count] = list->count;
            list->count++;
        }
        index = list->count - 1U;
        if (!pk_run_string(run, pk_cursor_string(cur), &list->names[list->slots[index]], err))
            return false;
    } else if (index >= list->count) {
        return pk_fail(err, PK_E_FORMAT, "a location refers to name %u of a list of %u", index, list->count);
    }
    uint8_t slot = list->slots[index];
    memmove(list->slots + 1, list->slots, index);
    list->slots[0] = slot;
    *name = list->names[slot];
    return true;
}

bool pk_memtrace_read_location(struct pk_memtrace_decoder *decoder, struct pk_memtrace_locations *locations,
                               struct pk_cursor *cur, struct pk_error *err) {
    struct pk_run *run = locations->run;
    uint64_t code = pk_cursor_u64(cur);
    unsigned count = pk_cursor_u8(cur);
    size_t start = locations->frames.count;
    if (start >= PK_MAX_SAMPLES)
        return pk_fail(err, PK_E_LIMIT, "its locations have more than %u frames, which is the limit", PK_MAX_SAMPLES);
    for (unsigned i = 0; i < count; i++) {
        uint64_t bits = pk_cursor_uint(cur, 6);
        if (!pk_cursor_ok(cur))
            return true;
        uint32_t line = bits & UNKNOWN_LINE;
        struct pk_frame frame = {.line = line == UNKNOWN_LINE ? 0 : line, .inlined = i > 0};
        pk_frame_id id;
        if (!take_name(run, &decoder->files, bits >> 38 & 31, cur, &frame.file, err) ||
            !take_name(run, &decoder->functions[decoder->files.slots[0]], bits >> 43 & 31, cur, &frame.function, err))
            return false;
        /* Some versions end the backtrace of an external block with the tracer's own frame. */
        if (pk_text_ends(pk_strtab_text(&run->strings, frame.function), "Memprof_tracer.ext_alloc_slowpath"))
            continue;
        if (!pk_run_frame(run, frame, &id, err) || !pk_vec_push(&locations->frames, id, err))
            return false;
    }
    if (pk_map_get(&locations->starts, code)) { /* a repeat matters only to the lists */
        locations->frames.count = start;
        return true;
    }
    return pk_vec_push(&locations->frames, 0, err) && pk_map_set(&locations->starts, code, (uint32_t)start + 1, err);
}

static struct step last_step(const struct pk_memtrace_decoder *decoder) {
    return decoder->backtrace.count ? decoder->backtrace.items[decoder->backtrace.count - 1] : (struct step){0};
}

static bool append(struct pk_memtrace_decoder *decoder, struct pk_memtrace_locations *locations, uint64_t code,
                   struct pk_error *err) {
    struct step step = last_step(decoder);
    uint32_t start = pk_map_get(&locations->starts, code);
    pk_frame_id unknown[2] = {0};
    if (!start) {
        locations->undefined = true;
        if (!pk_run_frame(locations->run, (struct pk_frame){0}, &unknown[0], err))
            return false;
    }
    for (const pk_frame_id *frame = start ? &locations->frames.items[start - 1] : unknown; *frame; frame++) {
        step.depth++;
        if (!pk_run_push(locations->run, &step.stack, *frame, err))
            return false;
    }
    if (step.depth > PK_MAX_DEPTH || decoder->backtrace.count == PK_MAX_DEPTH)
        return pk_fail(err, PK_E_LIMIT, "a stack is deeper than %d frames, which is the limit", PK_MAX_DEPTH);
    return pk_vec_push(&decoder->backtrace, step, err);
}

bool pk_memtrace_read_backtrace(struct pk_memtrace_decoder *decoder, struct pk_memtrace_locations *locations,
                                struct pk_cursor *cur, uint64_t shared, uint32_t codewords, pk_stack_id *stack,
                                struct pk_error *err) {
    enum { RUN_FOLLOWS = 2, MISS = 3 };
    /* The writer cuts very long backtraces, and may then share more than we hold. Ours stands in for the new one. */
    bool kept = shared <= decoder->backtrace.count;
    if (kept)
        decoder->backtrace.count = shared;
    for (uint16_t previous = 0; codewords; codewords--) {
        uint16_t codeword = pk_cursor_u16(cur), slot = codeword >> 2, tag = codeword & 3;
        decoder->next[previous] = slot;
        if (tag == MISS)
            decoder->codes[slot] = pk_cursor_u64(cur);
        unsigned run = tag == MISS ? 0 : tag == RUN_FOLLOWS ? pk_cursor_u8(cur) : tag;
        if (!pk_cursor_ok(cur))
            break;
        for (unsigned i = 0; i <= run; i++) {
            previous = i ? decoder->next[previous] : slot;
            if (kept && !append(decoder, locations, decoder->codes[previous], err))
                return false;
        }
    }
    *stack = last_step(decoder).stack;
    return true;
}
