/* A captured stack, native or the runtime's, as plain bytes that can be compared and copied, and its way into a
 * stream. Safe in a signal handler. */
#ifndef PK_SAMPLER_STACKS_STACK_H
#define PK_SAMPLER_STACKS_STACK_H

#include "profkit/profkit.h"
#include "sampler/file/stream.h"
#include "sampler/stacks/unwinder.h"

/* Innermost first. Native frames are frame words, and an interpreter's stand between them (interpreted.h). A runtime's
 * frame is its line in four bytes, then its function and its file, each with a NUL. */
struct pk_stack {
    const void *bytes;
    uint32_t length, depth;
    bool from_runtime, cut;
};

/* One thread's working space. Little of it is ever touched. */
struct pk_stack_space {
    size_t previous_depth;
    uint64_t previous[PKP_MAX_DEPTH]; /* the stack that was defined last, outermost first */
    struct {
        uint32_t definition;
        uint64_t word;
    } fresh[PKP_MAX_DEPTH];
    struct pk_trail trail;
    struct pk_interpreted_space *interpreted; /* NULL until it is needed */
    uint64_t captured[16 * 1024];
};

/* The results of these two live in `space` until its next capture. */
struct pk_stack pk_stack_of_site(struct pk_stack_space *space, const struct pk_site *site, size_t max_depth);

/* `step` is 1 or -1: the way from the innermost frame to its caller. */
struct pk_stack pk_stack_of_frames(struct pk_stack_space *space, const struct profkit_frame *innermost, ptrdiff_t step,
                                   size_t depth, size_t max_depth);

/* Fills `stack->depth` frames, whose strings point into the stack's bytes. */
void pk_stack_decode(const struct pk_stack *stack, struct profkit_frame *frames);

struct pk_module;
uint32_t pk_stack_module_id(struct pk_stream *stream, const struct pk_module *module);

/* The stack's id in `stream`, defining it first if need be. An empty stack is 0. */
uint32_t pk_stack_id(struct pk_stack_space *space, struct pk_stream *stream, const struct pk_stack *stack);

/* Defines a stack that is not empty, under a key of the caller's which the stream does not know. */
uint32_t pk_stack_define(struct pk_stack_space *space, struct pk_stream *stream, const struct pk_stack *stack,
                         const struct pk_key *key);

/* pk_stack_id of pk_stack_of_site, several times quicker for a stack that comes again. `site` was not interrupted. */
uint32_t pk_stack_id_of_site(struct pk_stack_space *space, struct pk_stream *stream, const struct pk_site *site,
                             size_t max_depth);

#endif
