/* The records that say which pages of an image are in RAM, and in what kind of area they lie. */
#include "ingest/pkp/memory.h"

enum { MOST_WORDS = 1 << 24, LONGEST_RUN = 4096, INDEX_BITS = 32 };

bool pkp_replay_area(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    struct pkp_memory *memory = pkp->memory;
    struct pk_extent range = {.start = pk_cursor_varint(fields) & PKP_ADDRESS_MASK};
    range.end = range.start + (pk_cursor_varint(fields) & PKP_ADDRESS_MASK);
    uint64_t kind = pk_cursor_varint(fields);
    struct pkp_area area = {.kind = kind < PKP_AREA_KINDS ? (enum pkp_area_kind)kind : PKP_AREA_ANONYMOUS};
    if (!pk_run_string(pkp->run, pkp_text(fields), &area.name, err))
        return false;
    uint32_t id = pk_map_get(&memory->area_ids, pk_pair(area.kind, area.name));
    range.value = id ? id - 1 : (uint32_t)memory->areas.count;
    memory->spaces[stream->image].has_news = true;
    return (id || (pk_vec_push(&memory->areas, area, err) &&
                   pk_map_set(&memory->area_ids, pk_pair(area.kind, area.name), range.value + 1, err))) &&
           pk_extents_put(&memory->spaces[stream->image].areas, range, err);
}

static bool set_word(struct pkp_space *space, struct pkp_page_word word, struct pk_error *err) {
    uint32_t id = pk_map_get(&space->word_ids, word.index);
    if (id && word.mask) {
        space->words.items[id - 1] = word;
        return true;
    }
    if (id) {
        struct pkp_page_word last = space->words.items[id - 1] = space->words.items[--space->words.count];
        bool ok = pk_map_set(&space->word_ids, last.index, id, err);
        pk_map_remove(&space->word_ids, word.index);
        return ok;
    }
    if (space->words.count == MOST_WORDS)
        return pk_fail(err, PK_E_LIMIT, "a process has more than %d runs of resident pages, which is the limit",
                       MOST_WORDS);
    return !word.mask || (pk_vec_push(&space->words, word, err) &&
                          pk_map_set(&space->word_ids, word.index, (uint32_t)space->words.count, err));
}

bool pkp_replay_pages(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    struct pkp_space *space = &pkp->memory->spaces[stream->image];
    space->has_news = true;
    for (uint64_t first = 0; pk_cursor_ok(fields) && pk_cursor_left(fields);) {
        first += pk_cursor_varint(fields);
        uint64_t count = pk_cursor_varint(fields), mask = pk_cursor_varint(fields);
        if (count > LONGEST_RUN || first >> INDEX_BITS)
            return pk_fail(err, PK_E_FORMAT, "a run of pages is impossible");
        for (uint64_t i = 0; i < count; i++)
            if (!set_word(space, (struct pkp_page_word){first + i, mask}, err))
                return false;
    }
    return true;
}

static uint64_t resident_in_word(const struct pkp_page_word *word, uint64_t page, uint64_t start, uint64_t end) {
    uint64_t base = word->index * page * PKP_WORD_PAGES, span = page * PKP_WORD_PAGES;
    if (end <= base || start >= base + span)
        return 0;
    start = start > base ? start - base : 0;
    end = end - base < span ? end - base : span;
    if (word->mask == UINT64_MAX)
        return end - start;
    uint64_t first = start / page, last = (end - 1) / page;
    uint64_t mask = word->mask & UINT64_MAX << first & UINT64_MAX >> (PKP_WORD_PAGES - 1 - last);
    return (uint64_t)__builtin_popcountll(mask) * page - (mask >> first & 1 ? start - first * page : 0) -
           (mask >> last & 1 ? (last + 1) * page - end : 0);
}

uint64_t pkp_resident_in(const struct pkp_space *space, uint64_t start, uint64_t end) {
    if (start >= end)
        return 0;
    int shift = __builtin_ctzll(space->page_bytes * PKP_WORD_PAGES);
    uint64_t first = start >> shift, last = (end - 1) >> shift, bytes = 0;
    if (last - first > space->words.count) {
        for (size_t i = 0; i < space->words.count; i++)
            bytes += resident_in_word(&space->words.items[i], space->page_bytes, start, end);
        return bytes;
    }
    for (uint64_t index = first; index <= last; index++) {
        uint32_t id = pk_map_get(&space->word_ids, index);
        bytes += id ? resident_in_word(&space->words.items[id - 1], space->page_bytes, start, end) : 0;
    }
    return bytes;
}
