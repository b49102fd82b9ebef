/* At each look, divides an image's resident pages among its blocks, its mappings and the bracketed rows.
 *
 * Pages where blocks may lie go to a pool. The blocks take their resident bytes from that, and the rest is the pool's
 * own row. So no byte counts twice, and the rows add up to the pages. */
#include "ingest/pkp/memory.h"

#include "ingest/kit/names.h"

#include <math.h>

enum kind { HEAP, ALLOCATOR, MAPPING, STACK, STATIC, OF_FILE, SHARED, UNEXPLAINED };
static const char *const kind_names[] = {"heap",   "allocator", "mapping", "stack",
                                         "static", "file",      "shared",  "unexplained"};

enum pool { OF_ALLOCATOR, OF_UNKNOWN_MAPPINGS, OF_STACKS, POOLS };

enum row {
    FREE_ROW,
    HEAP_ROW,
    OPAQUE_ROW,
    ANONYMOUS_ROW,
    STACKS_ROW,
    UNEXPLAINED_ROW,
    STATIC_ROW,
    FILE_ROW,
    SHARED_ROW
};
static const struct {
    const char *title;
    enum kind kind;
} rows[] = {
    [FREE_ROW] = {"allocator free", ALLOCATOR}, [HEAP_ROW] = {"heap", HEAP},
    [OPAQUE_ROW] = {"allocator", ALLOCATOR},    [ANONYMOUS_ROW] = {"anonymous mappings", MAPPING},
    [STACKS_ROW] = {"thread stacks", STACK},    [UNEXPLAINED_ROW] = {"unexplained", UNEXPLAINED},
    [STATIC_ROW] = {"static data", STATIC},     [FILE_ROW] = {"file", OF_FILE},
    [SHARED_ROW] = {"shared", SHARED},
};

/* The resident bytes of the blocks of one stack and set of labels. */
struct tally {
    double sure[POOLS], estimated[POOLS];
    struct pk_noise noise;
};

/* What lies at an address, and up to where. */
struct place {
    uint64_t start, end;
    const struct pkp_mapping_site *site;
    struct pkp_area area;
    enum pool pool; /* or POOLS */
};

struct look {
    struct pkp_import *pkp;
    struct pkp_space *space;
    bool has_own_malloc;
    struct place place; /* of the last block */
    struct pk_level_cells sites, cells;
    PK_VEC(struct tally) tallies; /* by site */
    uint32_t last_site;
    int64_t pools[POOLS];
    double variances[POOLS]; /* of what the blocks take from each, and so of what they leave */
    double heap_bytes;       /* resident or not */
};

/* The range that holds `address`, or NULL. Narrows `place` to where that answer holds. */
static const struct pk_extent *narrow(const pk_extents *ranges, uint64_t address, struct place *place) {
    size_t at = pk_extents_from(ranges, address);
    const struct pk_extent *next = at < ranges->count ? &ranges->items[at] : NULL;
    bool holds = next && next->start <= address;
    uint64_t start = holds ? next->start : at && ranges->items ? ranges->items[at - 1].end : 0;
    uint64_t end = holds ? next->end : next ? next->start : UINT64_MAX;
    place->start = start > place->start ? start : place->start;
    place->end = end < place->end ? end : place->end;
    return holds ? next : NULL;
}

static struct place place_of(const struct pkp_memory *memory, const struct pkp_space *space, uint64_t address,
                             bool has_own_malloc) {
    struct place place = {.end = UINT64_MAX, .pool = POOLS};
    const struct pk_extent *mapping = narrow(&space->mappings, address, &place);
    const struct pk_extent *area = narrow(&space->areas, address, &place);
    place.site = mapping ? &memory->sites.items[mapping->value] : NULL;
    place.area = area ? memory->areas.items[area->value] : (struct pkp_area){PKP_AREA_ANONYMOUS, 0};
    if (place.site
            ? (place.site->by_allocator && !has_own_malloc) || pk_map_get(&space->allocator_calls, place.site->caller)
            : place.area.kind == PKP_AREA_HEAP)
        place.pool = OF_ALLOCATOR;
    else if (!place.site && (place.area.kind == PKP_AREA_ANONYMOUS || place.area.kind == PKP_AREA_STACK))
        place.pool = place.area.kind == PKP_AREA_STACK ? OF_STACKS : OF_UNKNOWN_MAPPINGS;
    return place;
}

bool pkp_is_allocators(const struct pkp_memory *memory, const struct pkp_space *space, uint64_t address,
                       uint64_t *end) {
    struct place place = place_of(memory, space, address, false);
    *end = place.end;
    return place.pool == OF_ALLOCATOR;
}

static bool add_block(void *context, uint64_t address, const struct pk_block *block, struct pk_error *err) {
    struct look *look = context;
    struct place *place = &look->place;
    look->space->divided_blocks++;
    if (address < place->start || address >= place->end)
        *place = place_of(look->pkp->memory, look->space, address, look->has_own_malloc);
    /* Whoever made a mapping that holds a block is an allocator, with all its other mappings. */
    if (place->site && place->pool != OF_ALLOCATOR) {
        place->pool = OF_ALLOCATOR;
        if (!pk_map_set(&look->space->allocator_calls, place->site->caller, 1, err))
            return false;
    }
    double scale = block->estimate.observations && block->size ? block->estimate.bytes / (double)block->size : 1;
    double bytes = scale * (double)pkp_resident_in(look->space, address, address + (block->size & PKP_ADDRESS_MASK));
    look->heap_bytes += scale * (double)block->size;
    if (place->pool == POOLS || !(bytes > 0))
        return true;
    const struct pk_level_cell *last = look->tallies.count ? &look->sites.list.items[look->last_site] : NULL;
    if ((!last || last->stack != block->stack || last->labels != block->labels) &&
        !(pk_level_cells_find(&look->sites, block->stack, block->labels, &look->last_site, err) &&
          pk_vec_extend(&look->tallies, look->sites.list.count, err)))
        return false;
    struct tally *tally = &look->tallies.items[look->last_site];
    (scale < 1.05 ? tally->sure : tally->estimated)[place->pool] += bytes;
    tally->noise.observations += block->estimate.observations;
    tally->noise.variance += bytes * bytes * (1 - 1 / scale);
    look->variances[place->pool] += bytes * bytes * (1 - 1 / scale);
    return true;
}

static bool add_cell(struct look *look, pk_stack_id stack, pk_labels_id labels, enum kind kind, int64_t bytes,
                     struct pk_noise noise, struct pk_error *err) {
    struct pk_map *known = &look->pkp->memory->kind_labels;
    uint64_t key = pk_pair(labels, kind);
    pk_labels_id with_kind = pk_map_get(known, key);
    uint32_t index;
    if (bytes <= 0)
        return true;
    if (!with_kind) {
        with_kind = labels;
        if (!pk_run_set_label(look->pkp->run, &with_kind, PK_LABEL_MEMORY, pk_text_of(kind_names[kind]), err) ||
            !pk_map_set(known, key, with_kind, err))
            return false;
    }
    if (!pk_level_cells_find(&look->cells, stack, with_kind, &index, err))
        return false;
    look->cells.list.items[index].weight += bytes;
    pk_noise_add(&look->cells.list.items[index].noise, noise);
    return true;
}

static const char *short_name(const char *name) {
    if (strcmp(name, "/dev/zero") == 0)
        return "anonymous";
    return pk_text_starts(pk_text_of(name), "[v") ? "vdso" : pk_base_name(name);
}

static bool row_frame(struct look *look, enum row row, pk_string_id name, pk_frame_id *id, struct pk_error *err) {
    struct pk_run *run = look->pkp->run;
    struct pk_map *known = &look->pkp->memory->row_frames;
    if ((*id = pk_map_get(known, pk_pair(row, name))))
        return true;
    struct pk_out title = {0};
    struct pk_frame frame = {.kind = PK_FRAME_SYNTHETIC, .module = row == STATIC_ROW || row == FILE_ROW ? name : 0};
    pk_out_printf(&title, "[%s%s%s]", rows[row].title, name ? ": " : "", short_name(pk_run_text(run, name)));
    return pk_name_intern(run, &title, &frame.function, err) && pk_run_frame(run, frame, id, err) &&
           pk_map_set(known, pk_pair(row, name), *id, err);
}

static bool add_noisy_row(struct look *look, pk_stack_id stack, enum row row, pk_string_id name, int64_t bytes,
                          struct pk_noise noise, struct pk_error *err) {
    pk_frame_id frame;
    return bytes <= 0 || (row_frame(look, row, name, &frame, err) && pk_run_push(look->pkp->run, &stack, frame, err) &&
                          add_cell(look, stack, look->space->labels, rows[row].kind, bytes, noise, err));
}

static bool add_row(struct look *look, pk_stack_id stack, enum row row, pk_string_id name, int64_t bytes,
                    struct pk_error *err) {
    return add_noisy_row(look, stack, row, name, bytes, PK_NO_NOISE, err);
}

static bool add_rest_of_pool(struct look *look, enum pool pool, enum row row, struct pk_error *err) {
    struct pk_noise noise = {look->variances[pool] > 0, look->variances[pool]};
    return add_noisy_row(look, 0, row, 0, look->pools[pool], noise, err);
}

static bool add_pages(struct look *look, const struct place *place, int64_t bytes, struct pk_error *err) {
    enum pkp_area_kind kind = place->area.kind;
    if (place->pool != POOLS) {
        look->pools[place->pool] += bytes;
        return true;
    }
    if (!place->site)
        return add_row(look, 0,
                       kind == PKP_AREA_STATIC ? STATIC_ROW
                       : kind == PKP_AREA_FILE ? FILE_ROW
                                               : SHARED_ROW,
                       place->area.name, bytes, err);
    look->pkp->memory->has_opaque_allocator |= place->site->by_allocator;
    if (place->site->by_allocator)
        return add_row(look, place->site->stack, OPAQUE_ROW, 0, bytes, err);
    enum kind of_mapping = kind == PKP_AREA_SHARED ? SHARED : kind == PKP_AREA_FILE ? OF_FILE : MAPPING;
    return add_cell(look, place->site->stack, place->site->labels, of_mapping, bytes, PK_NO_NOISE, err);
}

static bool add_word(struct look *look, const struct pkp_page_word *word, struct pk_error *err) {
    uint64_t span = look->space->page_bytes * PKP_WORD_PAGES, end = (word->index + 1) * span;
    struct place *place = &look->place;
    for (uint64_t start = end - span; start < end; start = place->end) {
        if (start < place->start || start >= place->end)
            *place = place_of(look->pkp->memory, look->space, start, look->has_own_malloc);
        uint64_t bytes = pkp_resident_in(look->space, start, place->end < end ? place->end : end);
        if (bytes && !add_pages(look, place, (int64_t)bytes, err))
            return false;
    }
    return true;
}

/* Sampled blocks may stand for more than a pool has, and are then scaled down to it. */
static bool draw_blocks(struct look *look, struct pk_error *err) {
    double sure_share[POOLS], estimated_share[POOLS];
    for (enum pool pool = 0; pool < POOLS; pool++) {
        double sure = 0, estimated = 0, room = (double)look->pools[pool];
        for (size_t i = 0; i < look->tallies.count; i++) {
            sure += look->tallies.items[i].sure[pool];
            estimated += look->tallies.items[i].estimated[pool];
        }
        sure_share[pool] = sure > room ? room / sure : 1;
        estimated_share[pool] = sure >= room ? 0 : estimated > room - sure ? (room - sure) / estimated : 1;
    }
    for (size_t i = 0; i < look->tallies.count; i++) {
        const struct tally *tally = &look->tallies.items[i];
        const struct pk_level_cell *site = &look->sites.list.items[i];
        int64_t bytes = 0;
        for (enum pool pool = 0; pool < POOLS; pool++) {
            double wanted =
                round(tally->sure[pool] * sure_share[pool] + tally->estimated[pool] * estimated_share[pool]);
            int64_t drawn = wanted < (double)look->pools[pool] ? (int64_t)wanted : look->pools[pool];
            look->pools[pool] -= drawn;
            bytes += drawn;
        }
        if (!add_cell(look, site->stack, site->labels, HEAP, bytes, tally->noise, err))
            return false;
    }
    return true;
}

/* Makes `cells`, whose weights are whole bytes, what the image holds from now on, and takes them over. */
static bool hold(struct pkp_import *pkp, struct pkp_space *space, struct pk_level_cells *cells, int64_t time_ns,
                 struct pk_error *err) {
    struct pkp_memory *memory = pkp->memory;
    struct pk_level_cells old = space->held;
    bool ok = true;
    uint32_t index;
    space->held = *cells;
    *cells = old;
    for (size_t i = 0; ok && i < space->held.list.count; i++)
        ok = pk_level_cells_find(cells, space->held.list.items[i].stack, space->held.list.items[i].labels, &index, err);
    for (size_t i = 0; ok && i < cells->list.count; i++) {
        const struct pk_level_cell *was = &cells->list.items[i];
        uint32_t id = pk_map_get(&space->held.ids, pk_pair(was->stack, was->labels));
        struct pk_level_cell is =
            id && space->held.list.items ? space->held.list.items[id - 1] : (struct pk_level_cell){0};
        struct pk_level_step step = {was->stack, was->labels, (int64_t)(is.weight - was->weight),
                                     (int64_t)(is.noise.observations - was->noise.observations),
                                     is.noise.variance - was->noise.variance};
        if (__builtin_add_overflow(memory->resident_bytes, step.bytes, &memory->resident_bytes))
            return pk_fail(err, PK_E_LIMIT, "resident memory would overflow 64 bits");
        ok = (!step.bytes && !step.observations) ||
             pk_events_level(pkp->events, time_ns, memory->resident_measure, &step, err);
    }
    return ok;
}

static void set_heap_bytes(struct pkp_memory *memory, struct pkp_space *space, double bytes, int64_t free_bytes) {
    memory->free_bytes += free_bytes - space->free_bytes;
    space->free_bytes = free_bytes;
    memory->heap_bytes += bytes - space->heap_bytes;
    space->heap_bytes = bytes;
    if (memory->heap_bytes > (double)memory->highest_heap_bytes)
        memory->highest_heap_bytes = (int64_t)fmin(memory->heap_bytes, 0x1p62);
}

static void set_missed_bytes(struct pkp_memory *memory, struct pkp_space *space, int64_t bytes) {
    memory->missing_bytes += (uint64_t)(bytes - space->missed_bytes);
    space->missed_bytes = bytes;
}

bool pkp_resident_end(struct pkp_import *pkp, struct pkp_space *space, int64_t time_ns, struct pk_error *err) {
    struct pk_level_cells none = {0};
    bool ok = hold(pkp, space, &none, time_ns, err);
    pk_level_cells_fini(&none);
    set_heap_bytes(pkp->memory, space, 0, 0);
    set_missed_bytes(pkp->memory, space, 0);
    return ok;
}

static bool divide(struct look *look, uint32_t image, int64_t time_ns, struct pk_error *err) {
    struct pkp_space *space = look->space;
    space->block_events = space->divided_blocks = 0;
    space->divided_size = pk_events_live_size(look->pkp->events);
    space->divided_ns = time_ns;
    bool ok = pkp_blocks_visit(look->pkp, image, add_block, look, err);
    look->place = (struct place){0};
    for (size_t i = 0; ok && i < space->words.count; i++)
        ok = add_word(look, &space->words.items[i], err);
    int64_t allocators = look->pools[OF_ALLOCATOR];
    if (!ok || !draw_blocks(look, err))
        return false;
    int64_t spare = look->pools[OF_ALLOCATOR];
    look->pkp->memory->has_opaque_allocator |= look->has_own_malloc;
    enum row of_spare = look->has_own_malloc ? OPAQUE_ROW : space->is_blind ? HEAP_ROW : FREE_ROW;
    set_heap_bytes(look->pkp->memory, space, look->heap_bytes, of_spare == FREE_ROW ? spare : 0);
    return add_rest_of_pool(look, OF_ALLOCATOR, of_spare, err) &&
           add_rest_of_pool(look, OF_UNKNOWN_MAPPINGS, space->is_blind ? ANONYMOUS_ROW : UNEXPLAINED_ROW, err) &&
           add_rest_of_pool(look, OF_STACKS, STACKS_ROW, err) &&
           add_row(look, 0, UNEXPLAINED_ROW, 0, (int64_t)space->unfound_bytes, err) &&
           (space->is_blind || pkp_pins_consider(look->pkp, image, time_ns, spare, allocators - spare, err));
}

/* The moment has passed, so the rows stay as they were at the last look. */
static bool add_missed(struct look *look, int64_t bytes, struct pk_error *err) {
    const struct pk_level_cells *held = &look->space->held;
    for (size_t i = 0; i < held->list.count; i++) {
        uint32_t index;
        if (!pk_level_cells_find(&look->cells, held->list.items[i].stack, held->list.items[i].labels, &index, err))
            return false;
        look->cells.list.items[index] = held->list.items[i];
    }
    look->space->has_news = true;
    return add_row(look, 0, UNEXPLAINED_ROW, 0, bytes - look->space->missed_bytes, err);
}

/* A division goes through every live block, so a large heap has one only when enough of it may have changed. */
static bool has_heap_changed(const struct pkp_import *pkp, const struct pkp_space *space, int64_t time_ns) {
    enum { FEW_BLOCKS = 16 * 1024 };
    uint64_t is = pk_events_live_size(pkp->events), was = space->divided_size;
    return space->block_events &&
           (space->divided_blocks <= FEW_BLOCKS + 2 * space->block_events ||
            (is > was ? is - was : was - is) > was / 64 || time_ns / 2 > space->divided_ns || !space->looks_left);
}

static void keep_records(struct pkp_memory *memory, int64_t time_ns) {
    int64_t used = memory->resident_bytes - memory->free_bytes;
    if (memory->resident_bytes > memory->highest_bytes) {
        memory->highest_ns = time_ns;
        memory->highest_bytes = memory->resident_bytes;
        memory->used_at_highest = used;
        memory->missed_bytes = (int64_t)(memory->missing_bytes & INT64_MAX);
    }
    if (used > memory->most_used_bytes) {
        memory->most_used_bytes = used;
        memory->most_used_ns = time_ns;
    }
}

bool pkp_replay_look(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    struct pkp_memory *memory = pkp->memory;
    struct pkp_space *space = &memory->spaces[stream->image];
    uint64_t page = pk_cursor_varint(fields), extra = pk_cursor_varint(fields) & PKP_ADDRESS_MASK;
    uint64_t flags = pk_cursor_varint(fields);
    bool is_missed = flags & PKP_LOOK_MISSED;
    memory->has_copies |= flags & PKP_LOOK_COPIES;
    int64_t time_ns = stream->position.time_ns;
    if (page < 4096 || page > 65536 || page & (page - 1))
        return pk_fail(err, PK_E_FORMAT, "the size of a page is impossible");
    if (!pkp_memory_outlive(pkp, stream, err))
        return false;
    if (memory->lingering && !pkp_resident_end(pkp, &memory->spaces[memory->lingering - 1], time_ns, err))
        return false;
    pkp_pins_confirm(memory, space, time_ns);
    space->looks_left--;
    if (!is_missed && !space->has_news && extra == space->unfound_bytes && !has_heap_changed(pkp, space, time_ns))
        return true;
    space->page_bytes = page;
    space->unfound_bytes = is_missed ? space->unfound_bytes : extra;
    space->has_news = false;
    struct look look = {pkp, space, .has_own_malloc = pkp->images.items[stream->image].flags & PKP_IMAGE_OWN_MALLOC};
    /* What a running process holds at the first look did not come with the recording. */
    bool was_there = pkp->reader.header.modes & PKP_MODE_ATTACHED && !memory->highest_bytes;
    bool ok = (is_missed ? add_missed(&look, (int64_t)extra, err) : divide(&look, stream->image, time_ns, err)) &&
              hold(pkp, space, &look.cells, was_there ? 0 : time_ns, err);
    set_missed_bytes(memory, space, is_missed ? (int64_t)extra : 0);
    if (was_there)
        memory->first_bytes = memory->resident_bytes;
    keep_records(memory, time_ns);
    pk_level_cells_fini(&look.sites);
    pk_level_cells_fini(&look.cells);
    pk_vec_free(&look.tallies);
    return ok;
}
