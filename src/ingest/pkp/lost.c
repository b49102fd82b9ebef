/* The blocks that the search at the exit did not reach, less the suppressed ones: the measure `lost`. */
#include "ingest/pkp/memory.h"

enum verdict { UNASKED, SHOWN, SUPPRESSED };

static const struct pk_note_kind suppressed = {"lost.suppressed", PK_NOTE_HINT, .concerns = "lost",
                                               .wording = "Suppressions hide {bytes} of lost memory."};
static const struct pk_note_kind wary = {"lost.wary", PK_NOTE_CAUTION, .concerns = "lost",
                                         .wording =
                                             "Some leaks may be missed: a process came from fork, was paused, changed "
                                             "its mappings a million times, or had threads that could not be stopped, "
                                             "so pointers in its freed memory counted too."};
static const struct pk_note_kind some_unsearched = {
    "lost.some-unsearched", PK_NOTE_SERIOUS, .concerns = "lost",
    .wording = "Processes that were not searched, because they did not exit cleanly or could not be read: {}."};
static const struct pk_note_kind unsearched = {
    "lost.unsearched", PK_NOTE_SERIOUS,
    .wording =
        "No search for lost blocks was made: the program did not exit cleanly, has its own malloc, or its memory "
        "could not be read."};
static const struct pk_note_kind unseen_blocks = {
    "lost.own-malloc", PK_NOTE_SERIOUS, .concerns = "lost",
    .wording = "The program has its own malloc, whose blocks cannot be seen, so none of them is searched for."};

bool pkp_survey_suppression(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    pk_string_id pattern;
    return pkp_memory_need(pkp, err) && pk_run_string(pkp->run, pkp_text(&stream->position.fields), &pattern, err) &&
           pk_vec_push(&pkp->memory->suppressions, pattern, err);
}

/* The pattern may lie anywhere in the name, unless ^ or $ ties it to an end. A * stands for any text. */
static bool matches(struct pk_text pattern, const char *name) {
    bool at_start = pk_text_starts(pattern, "^"), at_end = pk_text_ends(pattern, "$");
    struct pk_text rest = pk_text_of(name);
    pattern = pk_text_after(pattern, at_start);
    pattern.length -= at_end && pattern.length;
    for (; *name; at_start = false) {
        const char *star = memchr(pattern.at, '*', pattern.length);
        struct pk_text piece = star ? pk_text_between(pattern.at, star) : pattern;
        if (piece.length > rest.length)
            return false;
        struct pk_text searched = !star && at_end ? pk_text_after(rest, rest.length - piece.length) : rest;
        const char *found = memmem(searched.at, searched.length, piece.at, piece.length);
        if (!found || (at_start && found != name))
            return false;
        if (!star)
            return true;
        rest = pk_text_after(rest, (size_t)(found - rest.at) + piece.length);
        pattern = pk_text_after(pattern, piece.length + 1);
    }
    return false;
}

static bool is_suppressed_frame(const struct pkp_import *pkp, const struct pk_frame *frame) {
    const struct pk_run *run = pkp->run;
    for (size_t i = 0; i < pkp->memory->suppressions.count; i++) {
        struct pk_text pattern = pk_text_of(pk_run_text(run, pkp->memory->suppressions.items[i]));
        if (matches(pattern, pk_run_text(run, frame->function)) || matches(pattern, pk_run_text(run, frame->file)) ||
            matches(pattern, pk_run_text(run, frame->module)))
            return true;
    }
    return false;
}

static bool is_suppressed_stack(const struct pkp_import *pkp, pk_stack_id stack) {
    uint8_t *verdicts = pkp->memory->suppressed_stacks.items;
    for (pk_stack_id at = stack; at && !verdicts[stack]; at = pk_run_parent(pkp->run, at))
        verdicts[stack] = verdicts[at]                                          ? verdicts[at]
                          : is_suppressed_frame(pkp, pk_run_leaf(pkp->run, at)) ? SUPPRESSED
                                                                                : UNASKED;
    if (!verdicts[stack])
        verdicts[stack] = SHOWN;
    return verdicts[stack] == SUPPRESSED;
}

static bool add_lost(struct pkp_import *pkp, struct pk_block block, bool is_head, struct pk_error *err) {
    struct pk_run *run = pkp->run;
    uint32_t sample;
    return pk_run_set_label(run, &block.labels, PK_LABEL_LEAK, pk_text_of(is_head ? PK_LEAK_DIRECT : PK_LEAK_INDIRECT),
                            err) &&
           pk_run_set_number_label(run, &block.labels, PK_LABEL_SIZE, (int64_t)block.size, PK_UNIT_BYTES, err) &&
           pk_run_sample(run, block.stack, block.labels, &sample, err) &&
           pk_run_add(run, sample, pkp->memory->lost_measure, pk_weight_of_unsigned(block.size), PK_NO_NOISE, err);
}

/* What only a suppressed block holds is suppressed with it. */
bool pkp_replay_lost(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    struct pkp_memory *memory = pkp->memory;
    if (!memory->has_searches)
        return true;
    memory->is_wary |= pk_cursor_varint(fields) & PKP_LOST_WARY;
    if (!pk_vec_extend(&memory->suppressed_stacks, pk_tree_size(&pkp->run->stacks), err))
        return false;
    while (pk_cursor_ok(fields) && pk_cursor_left(fields)) {
        uint64_t address = pk_cursor_varint(fields) & PKP_ADDRESS_MASK, distance = pk_cursor_varint(fields);
        size_t listed = memory->suppressed_blocks.count;
        struct pk_block block = {0};
        if (distance > listed)
            return pk_fail(err, PK_E_FORMAT, "a lost block is held by one that is not listed");
        bool is_live = pk_events_find_block(pkp->events, pkp_block_id(stream->image, address), &block);
        bool is_hidden =
            (distance && memory->suppressed_blocks.items[listed - distance]) || is_suppressed_stack(pkp, block.stack);
        memory->suppressed_bytes += is_hidden ? block.size : 0;
        if (!pk_vec_push(&memory->suppressed_blocks, is_hidden, err) ||
            (is_live && !is_hidden && !add_lost(pkp, block, !distance, err)))
            return false;
    }
    return true;
}

bool pkp_lost_finish(struct pkp_import *pkp, struct pk_error *err) {
    const struct pkp_memory *memory = pkp->memory;
    if (!(pkp->reader.header.modes & PKP_MODE_LEAKS))
        return true;
    if (!memory->has_searches)
        return pk_run_add_note(pkp->run, &unsearched, NULL, err);
    uint64_t missing = 0;
    bool has_own_malloc = false;
    for (size_t i = 0; i < pkp->images.count; i++) {
        const struct pkp_image *image = &pkp->images.items[i];
        missing += image->allocates && !image->replaced && !memory->spaces[i].is_searched;
        has_own_malloc |= image->flags & PKP_IMAGE_OWN_MALLOC;
    }
    return (!missing || pk_run_add_note(pkp->run, &some_unsearched, PK_NOTE_VALUES(PK_INT(missing)), err)) &&
           (!has_own_malloc || pk_run_add_note(pkp->run, &unseen_blocks, NULL, err)) &&
           (!memory->is_wary || pk_run_add_note(pkp->run, &wary, NULL, err)) &&
           (!memory->suppressed_bytes ||
            pk_run_add_note(pkp->run, &suppressed, PK_NOTE_VALUES(PK_INT(memory->suppressed_bytes & INT64_MAX)), err));
}
