/* Gives the stacks that were walked from outside their ids in a stream, defining modules and stacks as needed. */
#ifndef PK_RECORD_STACK_WRITER_H
#define PK_RECORD_STACK_WRITER_H

#include "sampler/file/stream.h"
#include "unwind/remote/walk.h"

/* Set `stream` and zero the rest. Nothing else may define stacks in that stream. */
struct pk_stack_writer {
    struct pk_stream *stream;
    PK_VEC(struct pk_walked_frame) previous; /* outermost first */
};

/* A frame that stands for the stream's FRAME record with this id, to be put among walked ones. */
struct pk_walked_frame pk_defined_frame(uint32_t id);

/* `frames` are innermost first, and at most PKP_MAX_DEPTH. An empty stack is 0. */
uint32_t pk_stack_writer_id(struct pk_stack_writer *writer, const struct pk_walked_frame *frames, size_t count,
                            bool cut);
void pk_stack_writer_fini(struct pk_stack_writer *writer);

#endif
