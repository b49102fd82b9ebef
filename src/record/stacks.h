/* The stacks of a recorded process's threads, read from its memory. */
#ifndef PK_RECORD_STACKS_H
#define PK_RECORD_STACKS_H

#include "record/interpreted.h"

/* What is kept of one process. */
struct pk_process_stacks {
    struct pk_space space;
    struct pk_stack_writer writer;
    struct pk_remote_interpreter interpreter;
    size_t max_depth;
    uint64_t loaded_ns, load_cost_ns; /* of the space */
};

void pk_process_stacks_init(struct pk_process_stacks *stacks, struct pk_binaries *binaries, pid_t pid,
                            struct pk_stream *stream, size_t max_depth);
void pk_process_stacks_fini(struct pk_process_stacks *stacks);

/* Walks a thread that is blocked or stopped. The frames last until the next call, for any process. If the process's
 * memory is closed to us, there is only the first. */
const struct pk_walk *pk_process_stacks_walk(struct pk_process_stacks *stacks, pid_t tid,
                                             struct pk_registers registers);

/* The id of that stack, with the calls of an interpreter, in the stream, whose time must have been set. The thread must
 * not have moved since its walk. */
uint32_t pk_process_stacks_id(struct pk_process_stacks *stacks, pid_t tid, const struct pk_walk *walk);

#endif
