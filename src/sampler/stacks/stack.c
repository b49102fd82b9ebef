#include "sampler/stacks/stack.h"

#include "interpreter/merge.h"
#include "sampler/stacks/modules.h"
#include "sampler/stacks/trails.h"

enum {
    BLOCKS_BEFORE_TRAILS = 256, /* most threads and processes allocate too little to repay the pages */
    MOST_SAMPLED_TRAILS = 2,    /* under sampling, memory is dearer than time */
};

static struct pk_stack captured_stack(const struct pk_stack_space *space, size_t found, size_t max_depth) {
    uint32_t depth = (uint32_t)(found > max_depth ? max_depth : found);
    return (struct pk_stack){space->captured, depth * (uint32_t)sizeof(uint64_t), depth, false, found > max_depth};
}

PK_OUT_OF_LINE struct pk_stack pk_stack_of_site(struct pk_stack_space *space, const struct pk_site *site,
                                                size_t max_depth) {
    return captured_stack(space, pk_unwind(site, space->captured, max_depth + 1), max_depth);
}

static char *copy_text(char *to, const char *text) {
    size_t length = text ? strnlen(text, PKP_MAX_TEXT) : 0;
    if (length)
        memcpy(to, text, length);
    to[length] = '\0';
    return to + length + 1;
}

struct pk_stack pk_stack_of_frames(struct pk_stack_space *space, const struct profkit_frame *innermost, ptrdiff_t step,
                                   size_t depth, size_t max_depth) {
    char *start = (char *)space->captured, *at = start;
    const char *last_start = start + sizeof space->captured - sizeof innermost->line - 2 * (PKP_MAX_TEXT + 1);
    uint32_t taken = 0;
    for (; taken < depth && taken < max_depth && at <= last_start; taken++) {
        const struct profkit_frame *frame = innermost + step * taken;
        memcpy(at, &frame->line, sizeof frame->line);
        at = copy_text(copy_text(at + sizeof frame->line, frame->function), frame->file);
    }
    return (struct pk_stack){start, (uint32_t)(at - start), taken, true, taken < depth};
}

/* Returns the start of the next frame. */
static const char *decode_runtime_frame(const char *at, struct profkit_frame *frame) {
    *frame = (struct profkit_frame){.function = at + sizeof frame->line};
    memcpy(&frame->line, at, sizeof frame->line);
    frame->file = frame->function + strlen(frame->function) + 1;
    return frame->file + strlen(frame->file) + 1;
}

void pk_stack_decode(const struct pk_stack *stack, struct profkit_frame *frames) {
    const char *at = stack->bytes;
    const uint64_t *words = stack->bytes;
    for (size_t i = 0; i < stack->depth; i++) {
        if (stack->from_runtime)
            at = decode_runtime_frame(at, &frames[i]);
        else if (pk_defined_frame_id(words[i]))
            frames[i] = (struct profkit_frame){.function = "[interpreted]", .file = ""};
        else
            frames[i] = (struct profkit_frame){.address = pk_frame_address(words[i])};
    }
}

uint32_t pk_stack_module_id(struct pk_stream *stream, const struct pk_module *module) {
    struct pk_key key = pk_key_of(PKP_MODULE, &module->tag, sizeof module->tag);
    uint32_t id = pk_stream_recall(stream, &key);
    if (id)
        return id;
    id = pk_stream_define(stream, &key);
    unsigned char *at = pk_stream_begin(stream, PKP_MODULE,
                                        5 * PK_VARINT_BYTES + sizeof module->build_id + pk_text_bytes(module->path));
    if (at) {
        at = pk_put(pk_put(pk_put(at, module->start), module->end - module->start), module->start - module->bias);
        at = pk_put_bytes(at, module->build_id, module->build_id_length);
        pk_stream_commit(stream, pk_put(pk_put_text(at, module->path), module->is_program ? PKP_MODULE_PROGRAM : 0));
    }
    return id;
}

/* Moves `*bytes` on to the next frame. */
static uint32_t runtime_frame_id(struct pk_stream *stream, const char **bytes) {
    struct profkit_frame frame;
    const char *start = *bytes;
    *bytes = decode_runtime_frame(start, &frame);
    struct pk_key key = pk_key_of(PKP_FRAME, start, (size_t)(*bytes - start));
    uint32_t id = pk_stream_recall(stream, &key);
    if (id)
        return id;
    id = pk_stream_define(stream, &key);
    unsigned char *at = pk_stream_begin(stream, PKP_FRAME, 3 * PK_VARINT_BYTES + key.length);
    if (at)
        pk_stream_commit(stream, pk_put_text(pk_put_text(pk_put(at, frame.line), frame.function), frame.file));
    return id;
}

/* Fills `space->fresh`, outermost first, and returns how many frames are those of the previous stack. */
static size_t define_frames(struct pk_stack_space *space, struct pk_stream *stream, const struct pk_stack *stack) {
    const char *bytes = stack->bytes;
    const uint64_t *words = stack->bytes;
    for (size_t i = 0; i < stack->depth; i++) {
        uint32_t id = stack->from_runtime ? runtime_frame_id(stream, &bytes) : pk_defined_frame_id(words[i]);
        space->fresh[stack->depth - 1 - i].definition = id;
        space->fresh[stack->depth - 1 - i].word = id ? PK_DEFINED_FRAME | id : words[i];
    }
    size_t shared = 0;
    while (shared < stack->depth && shared < space->previous_depth &&
           space->previous[shared] == space->fresh[shared].word)
        shared++;
    for (size_t i = shared; i < stack->depth; i++) {
        if (space->fresh[i].definition)
            continue;
        const struct pk_module *module = pk_module_of_frame(space->fresh[i].word);
        space->fresh[i].definition = module ? pk_stack_module_id(stream, module) : 0;
    }
    return shared;
}

static void write_stack(struct pk_stack_space *space, struct pk_stream *stream, const struct pk_stack *stack,
                        size_t shared) {
    unsigned char *at = pk_stream_begin(stream, PKP_STACK, (3 + 2 * (stack->depth - shared)) * PK_VARINT_BYTES);
    if (!at)
        return;
    at = pk_put(pk_put(pk_put(at, stack->cut ? PKP_STACK_CUT : 0), shared), stack->depth - shared);
    for (size_t i = shared; i < stack->depth; i++) {
        uint64_t word = space->previous[i] = space->fresh[i].word;
        bool is_defined = pk_defined_frame_id(word);
        const struct pk_module *module = is_defined ? NULL : pk_module_of_frame(word);
        at = pk_put(at, space->fresh[i].definition);
        at = pk_put(at, is_defined ? 0 : pk_frame_address(word) - (module ? module->start : 0));
    }
    space->previous_depth = stack->depth;
    pk_stream_commit(stream, at);
}

uint32_t pk_stack_define(struct pk_stack_space *space, struct pk_stream *stream, const struct pk_stack *stack,
                         const struct pk_key *key) {
    size_t shared = define_frames(space, stream, stack);
    uint32_t id = pk_stream_define(stream, key);
    write_stack(space, stream, stack, shared);
    return id;
}

PK_OUT_OF_LINE uint32_t pk_stack_id(struct pk_stack_space *space, struct pk_stream *stream,
                                    const struct pk_stack *stack) {
    if (!stack->depth)
        return 0;
    uint32_t kind = PKP_STACK | (uint32_t)stack->from_runtime << 8 | (uint32_t)stack->cut << 9;
    struct pk_key key = pk_key_of(kind, stack->bytes, stack->length);
    uint32_t id = pk_stream_recall(stream, &key);
    return id ? id : pk_stack_define(space, stream, stack, &key);
}

static PK_OUT_OF_LINE uint32_t learn_site(struct pk_stack_space *space, struct pk_stream *stream,
                                          const struct pk_site *site, size_t max_depth) {
    if (!stream->trails) {
        if (stream->blocks % BLOCKS_BEFORE_TRAILS == BLOCKS_BEFORE_TRAILS - 1)
            stream->trails = pk_trails_new(stream->file->header->heap_interval == 1 ? SIZE_MAX : MOST_SAMPLED_TRAILS);
        struct pk_stack stack = pk_stack_of_site(space, site, max_depth);
        return pk_stack_id(space, stream, &stack);
    }
    size_t found = pk_unwind_leaving_trail(site, space->captured, max_depth + 1, &space->trail);
    struct pk_stack stack = captured_stack(space, found, max_depth);
    uint32_t id = pk_stack_id(space, stream, &stack);
    pk_trails_remember(stream->trails, site, &space->trail, space->captured, found, id);
    return id;
}

uint32_t pk_stack_id_of_site(struct pk_stack_space *space, struct pk_stream *stream, const struct pk_site *site,
                             size_t max_depth) {
    uint32_t id = stream->trails ? pk_trails_recall(stream->trails, site) : 0;
    return PK_LIKELY(id) ? id : learn_site(space, stream, site, max_depth);
}
