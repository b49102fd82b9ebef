/* The records of blocks that are known by their address. */
#include "ingest/pkp/memory.h"

/* A numbered block's id begins with its stream, and stays below this in any real file. Two images that are 2^15 apart
 * are taken not to be live together. */
#define PLACED (UINT64_C(1) << 63)

uint64_t pkp_block_id(uint32_t image, uint64_t address) {
    return PLACED | (uint64_t)image << PKP_ADDRESS_BITS | address;
}

static uint64_t id_of(const struct pkp_stream *stream, uint64_t address) {
    return pkp_block_id(stream->image, address);
}

bool pkp_blocks_visit(struct pkp_import *pkp, uint32_t image, pkp_block_visitor *visit, void *context,
                      struct pk_error *err) {
    const struct pkp_space *space = &pkp->memory->spaces[image];
    struct pk_block block;
    uint64_t id;
    for (uint32_t at = 0; pk_events_next_block(pkp->events, image, &at, &id, &block);)
        if (id & PLACED && !visit(context, id & PKP_ADDRESS_MASK, &block, err))
            return false;
    for (size_t i = 0; i < space->inherited.count; i++)
        if (!visit(context, space->inherited.items[i].address, &space->inherited.items[i].block, err))
            return false;
    return true;
}

static uint64_t step_to_address(struct pkp_stream *stream, uint64_t zigzag) {
    return stream->last_address = (stream->last_address + (zigzag >> 1 ^ -(zigzag & 1))) & PKP_ADDRESS_MASK;
}

static uint64_t key_of_free(uint64_t id, uint64_t time_ns) {
    return id * UINT64_C(0x9e3779b97f4a7c15) ^ time_ns;
}

bool pkp_survey_block_kept(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    uint64_t id = id_of(stream, pk_cursor_varint(&stream->position.fields) & PKP_ADDRESS_MASK);
    return pk_map_set(&pkp->failed_frees, key_of_free(id, pk_cursor_varint(&stream->position.fields)), 1, err);
}

bool pkp_replay_block(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    uint64_t stack = pk_cursor_varint(fields), state = pk_cursor_varint(fields);
    struct pk_block block = {.size = pk_cursor_varint(fields), .process = stream->image};
    uint64_t origin_id = pk_cursor_varint(fields), address = step_to_address(stream, pk_cursor_varint(fields));
    struct pkp_definition *origin;
    stream->blocks++;
    pkp->memory->spaces[stream->image].block_events++;
    block.estimate = pk_estimate_of(block.size, (double)pkp->reader.header.heap_interval);
    return pkp_position_check(&stream->position, err) && pkp_find(stream, origin_id, PKP_ORIGIN, &origin, err) &&
           pkp_stack_of(pkp, stream, stack, origin->from_malloc, &block.stack, err) &&
           pkp_labels_of(pkp, stream, origin->id, state, &block.labels, err) &&
           pk_events_alloc(pkp->events, stream->position.time_ns, id_of(stream, address), &block, err);
}

bool pkp_replay_block_free(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    uint64_t number = pk_cursor_varint(&stream->position.fields);
    uint64_t id = id_of(stream, step_to_address(stream, number >> 1));
    int64_t time_ns = stream->position.time_ns;
    pkp->memory->spaces[stream->image].block_events++;
    return (pkp->failed_frees.count && pk_map_get(&pkp->failed_frees, key_of_free(id, (uint64_t)time_ns))) ||
           pk_events_free(pkp->events, time_ns, id, number & PKP_FREE_TEMPORARY, err);
}
