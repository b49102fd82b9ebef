/* The interpreted calls of another process's threads, merged into the stacks that were walked from outside. */
#ifndef PK_RECORD_INTERPRETED_H
#define PK_RECORD_INTERPRETED_H

#include "interpreter/interpreter.h"
#include "record/stack_writer.h"

/* What is known of one process's interpreter. A zeroed one knows nothing. */
struct pk_remote_interpreter {
    struct pk_interpreter interpreter; /* without a kind until a stack has passed through it */
    const struct pk_placed *placed;
    struct pk_map examined; /* by the id of a pk_placed */
    struct pk_map threads;  /* by tid: 1 + an index of `states` */
    PK_VEC(uint64_t) states;
};

void pk_remote_interpreter_fini(struct pk_remote_interpreter *remote);

/* Whether the process has an interpreter whose calls can be read, as far as this stack and the earlier ones show. */
bool pk_remote_interpreter_find(struct pk_remote_interpreter *remote, const struct pk_space *space,
                                const struct pk_walk *walk, struct pk_stream *stream);

/* Returns `walk` with the thread's calls, which are defined in `stream`, or `walk` itself if it has none. The result
 * lasts until the next call, for any process. A thread that has run on since its walk has the calls that it has now. */
const struct pk_walk *pk_remote_interpreter_merge(struct pk_remote_interpreter *remote, const struct pk_space *space,
                                                  pid_t tid, const struct pk_walk *walk, struct pk_stream *stream);

#endif
