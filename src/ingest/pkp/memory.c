/* The life of the importer's knowledge of memory: its measures, forks and exits, and its notes. */
#include "ingest/pkp/memory.h"

#include "ingest/kit/names.h"

enum { MOST_INHERITED = 1 << 15, SMALL_BYTES = 16 * 1024, NOTABLE_BYTES = 16 << 20 };

static const struct pk_note_kind small_heap = {"memory.small-heap", PK_NOTE_SERIOUS, .concerns = PK_CONCERNS_BLOCKS,
                                               .wording = "The heap accounts for only {bytes} of the {bytes} that "
                                                          "were resident. --by=resident shows who holds the rest."};
static const struct pk_note_kind missed_peak = {
    "memory.missed-peak", PK_NOTE_CAUTION, .concerns = "resident",
    .wording = "By the kernel's high-water mark or count, {bytes} more were resident than the last look had found. "
               "They are [unexplained]."};
static const struct pk_note_kind freed_peak = {
    "memory.freed-peak", PK_NOTE_HINT, .concerns = "resident",
    .wording = "When resident was highest, {bytes} had been freed that the allocator kept. --at={}us shows who had "
               "held it."};
static const struct pk_note_kind copies = {
    "memory.copies", PK_NOTE_CAUTION, .concerns = "resident",
    .wording = "Forked processes share more pages than their addresses tell, as when a parent rewrites memory between "
               "two forks. The kernel gives the amount, which is in [unexplained]."};
static const struct pk_note_kind opaque_allocator = {
    "memory.opaque-allocator", PK_NOTE_CAUTION, .concerns = "resident",
    .wording =
        "An allocator is linked into the program, so only its mappings are seen. They are [allocator], blocks and "
        "free memory together, under the calls that made it grow."};
static const struct pk_note_kind unseen_mappings = {"memory.own-mmap", PK_NOTE_SERIOUS, .concerns = "mapped",
                                                    .wording =
                                                        "An executable has its own mmap, so its mappings are missing "
                                                        "from `mapped`. In `resident` they are [anonymous mappings]."};

bool pkp_memory_need(struct pkp_import *pkp, struct pk_error *err) {
    return (pkp->memory || pk_array_new(pkp->memory, 1, err)) &&
           (pkp->memory->spaces || pk_array_new(pkp->memory->spaces, pkp->images.count, err));
}

bool pkp_survey_look(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    if (!pkp_memory_need(pkp, err))
        return false;
    pkp->memory->spaces[stream->image].looks_left++;
    return pkp->memory->has_looks = pkp->memory->spaces[stream->image].is_watched = true;
}

bool pkp_survey_lost(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    if (!pkp_memory_need(pkp, err))
        return false;
    pkp->memory->spaces[stream->image].is_searched = true;
    pkp->memory->has_searches |= !(pkp->images.items[stream->image].flags & PKP_IMAGE_OWN_MALLOC);
    return true;
}

static bool prepare_spaces(struct pkp_import *pkp, struct pk_error *err) {
    const struct pkp_header *header = &pkp->reader.header;
    if (!pkp_memory_need(pkp, err))
        return false;
    struct pkp_memory *memory = pkp->memory;
    for (size_t i = 0; i < pkp->images.count; i++) {
        const struct pkp_image *image = &pkp->images.items[i];
        struct pkp_space *space = &memory->spaces[i];
        space->is_blind = !header->heap_interval || header->modes & (PKP_MODE_OUTSIDE | PKP_MODE_ATTACHED) ||
                          header->control & PKP_WAS_PAUSED || image->flags & (PKP_IMAGE_FORKED | PKP_IMAGE_OWN_MALLOC);
        if (space->is_watched &&
            !pk_name_numbered_owner(pkp->run, &space->labels, PK_LABEL_PROCESS,
                                    pk_text_of(pk_run_text(pkp->run, image->name)), "", image->pid, err))
            return false;
    }
    return true;
}

struct bequest {
    struct pkp_space *heir;
    uint64_t small_blocks, stride;
};

static bool count_block(void *context, uint64_t address, const struct pk_block *block, struct pk_error *err) {
    (void)address, (void)block, (void)err;
    ((struct bequest *)context)->stride++;
    return true;
}

/* Of a large heap, one small block in `stride` stands for the rest. */
static bool bequeath(void *context, uint64_t address, const struct pk_block *block, struct pk_error *err) {
    struct bequest *bequest = context;
    struct pkp_placed_block placed = {address, *block};
    placed.block.labels = bequest->heir->labels;
    if (bequest->stride > 1 && block->size < SMALL_BYTES) {
        if ((++bequest->small_blocks * UINT64_C(0x9e3779b97f4a7c15) >> 32) % bequest->stride)
            return true;
        double bytes = block->estimate.observations ? block->estimate.bytes : (double)block->size;
        placed.block.estimate = (struct pk_estimate){bytes * (double)bequest->stride, .observations = 1};
    }
    return pk_vec_push(&bequest->heir->inherited, placed, err);
}

/* A forked child goes on holding what its parent's stacks had allocated and mapped. */
bool pkp_replay_fork(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pkp_space *space = &pkp->memory->spaces[stream->image];
    pk_cursor_varint(&stream->position.fields);
    uint64_t parent_pid = pk_cursor_varint(&stream->position.fields);
    if (!space->is_watched || !(pkp->images.items[stream->image].flags & PKP_IMAGE_FORKED))
        return true;
    for (uint32_t i = stream->image; i-- > 0;) {
        const struct pkp_image *image = &pkp->images.items[i];
        if (image->pid != parent_pid || !image->open_streams)
            continue;
        struct bequest bequest = {.heir = space};
        space->is_blind = pkp->memory->spaces[i].is_blind;
        if (!pkp_blocks_visit(pkp, i, count_block, &bequest, err))
            return false;
        bequest.stride = bequest.stride / MOST_INHERITED + 1;
        return pkp_blocks_visit(pkp, i, bequeath, &bequest, err) &&
               pkp_mappings_inherit(pkp, space, &pkp->memory->spaces[i], err);
    }
    return true;
}

static void free_space(struct pkp_space *space) {
    pk_vec_free(&space->areas);
    pk_vec_free(&space->mappings);
    pk_map_fini(&space->allocator_calls);
    pk_vec_free(&space->inherited);
    pk_vec_free(&space->words);
    pk_map_fini(&space->word_ids);
    pk_level_cells_fini(&space->held);
    pk_level_cells_fini(&space->pins.cells);
}

/* What the command held when it ended is the state at the end. */
static bool end_image(struct pkp_import *pkp, uint32_t index, int64_t time_ns, struct pk_error *err) {
    const struct pkp_image *image = &pkp->images.items[index];
    struct pkp_space *space = &pkp->memory->spaces[index];
    if (image->pid == pkp->images.items[0].pid && !image->replaced) {
        pkp->memory->lingering = index + 1;
        return true;
    }
    bool ok = pkp_resident_end(pkp, space, time_ns + 1, err) &&
              pkp_mappings_end(pkp, space, time_ns + 1, !image->replaced, err);
    free_space(space);
    return ok;
}

bool pkp_memory_outlive(struct pkp_import *pkp, const struct pkp_stream *stream, struct pk_error *err) {
    struct pkp_memory *memory = pkp->memory;
    uint32_t command = memory->command;
    if (pkp->images.items[stream->image].pid == pkp->images.items[0].pid) {
        memory->command = stream->image + 1;
        return true;
    }
    if (!command || !pkp->reader.header.command_status || pkp->images.items[command - 1].open_streams)
        return true;
    memory->lingering = command;
    memory->command = 0;
    return pk_events_counter(pkp->events, stream->position.time_ns, command - 1, pk_text_of(PK_COUNTER_RSS),
                             PK_UNIT_BYTES, 0, err);
}

static bool note_freed_peak(struct pkp_import *pkp, struct pk_error *err) {
    enum { TELLING_SAMPLES = 16 };
    const struct pkp_memory *memory = pkp->memory;
    int64_t freed = memory->most_used_bytes - memory->used_at_highest;
    return memory->most_used_ns >= memory->highest_ns || freed < memory->highest_bytes / 3 ||
           (uint64_t)freed / TELLING_SAMPLES < pkp->reader.header.heap_interval ||
           pk_run_add_note(pkp->run, &freed_peak,
                           PK_NOTE_VALUES(PK_INT(freed), PK_INT(memory->most_used_ns / 1000 + 1)), err);
}

static bool finish(struct pkp_import *pkp, struct pk_error *err) {
    const struct pkp_memory *memory = pkp->memory;
    bool is_small = pkp->reader.header.heap_interval && memory->highest_bytes >= NOTABLE_BYTES &&
                    memory->highest_heap_bytes < memory->highest_bytes / 2;
    bool has_own_mmap = false;
    for (size_t i = 0; i < pkp->images.count; i++)
        has_own_mmap |= memory->has_mappings && pkp->images.items[i].flags & PKP_IMAGE_OWN_MMAP;
    return (!has_own_mmap || pk_run_add_note(pkp->run, &unseen_mappings, NULL, err)) &&
           (!is_small ||
            pk_run_add_note(pkp->run, &small_heap,
                            PK_NOTE_VALUES(PK_INT(memory->highest_heap_bytes), PK_INT(memory->highest_bytes)), err)) &&
           (memory->missed_bytes <= memory->highest_bytes / 20 ||
            pk_run_add_note(pkp->run, &missed_peak, PK_NOTE_VALUES(PK_INT(memory->missed_bytes)), err)) &&
           (!memory->has_copies || pk_run_add_note(pkp->run, &copies, NULL, err)) &&
           (!memory->has_opaque_allocator || pk_run_add_note(pkp->run, &opaque_allocator, NULL, err)) &&
           note_freed_peak(pkp, err) && pkp_pins_finish(pkp, err) && pkp_lost_finish(pkp, err);
}

static void fini(struct pkp_import *pkp) {
    struct pkp_memory *memory = pkp->memory;
    if (!memory)
        return;
    for (size_t i = 0; memory->spaces && i < pkp->images.count; i++)
        free_space(&memory->spaces[i]);
    free(memory->spaces);
    pk_vec_free(&memory->sites);
    pk_vec_free(&memory->areas);
    pk_map_fini(&memory->site_ids);
    pk_map_fini(&memory->area_ids);
    pk_map_fini(&memory->row_frames);
    pk_map_fini(&memory->kind_labels);
    pk_level_cells_fini(&memory->pins.cells);
    pk_vec_free(&memory->suppressions);
    pk_vec_free(&memory->suppressed_stacks);
    pk_vec_free(&memory->suppressed_blocks);
    free(memory);
}

static bool begin(struct pkp_import *pkp, struct pk_error *err) {
    const struct pkp_header *header = &pkp->reader.header;
    if (!prepare_spaces(pkp, err))
        return false;
    struct pkp_memory *memory = pkp->memory;
    enum pk_accuracy accuracy = header->heap_interval > 1 ? PK_SAMPLED : PK_EXACT;
    memory->has_mappings =
        header->version > 1 && header->heap_interval && header->first_pid && !(header->modes & PKP_MODE_ATTACHED);
    return (!memory->has_looks ||
            pk_run_measure(pkp->run, "resident", PK_UNIT_BYTES, accuracy, &memory->resident_measure, err)) &&
           (!memory->has_mappings ||
            pk_run_measure(pkp->run, "mapped", PK_UNIT_BYTES, PK_EXACT, &memory->mapped_measure, err)) &&
           (!memory->has_searches ||
            pk_run_measure(pkp->run, "lost", PK_UNIT_BYTES, PK_EXACT, &memory->lost_measure, err));
}

const struct pkp_part pkp_memory_part = {.begin = begin, .end_image = end_image, .finish = finish, .fini = fini};
