/* Turns one segment into its compressed chunks, on a thread of its own if it is long. A zeroed job is idle. The job
 * shares nothing with its caller between pk_segment_job_start and pk_segment_job_finish. */
#ifndef PK_MODEL_EVENTS_SEGMENT_JOB_H
#define PK_MODEL_EVENTS_SEGMENT_JOB_H

#include "base/task.h"
#include "model/events/heap.h"

/* Below this many events, a replay is as quick as a checkpoint. */
enum { PK_FEWEST_CHECKPOINTED = 1 << 13 };

struct pk_segment_job {
    struct pk_segment segment;
    PK_VEC(pk_weight) bytes; /* a copy of the index's */
    struct pk_swing swing;
    struct pk_out chunks[3]; /* by kind, from PK_CHUNK_HEAP_EVENTS on; empty if there is none */
    struct pk_tally tally;
    struct pk_packer packer;
    struct pk_out plain, scratch;
    struct pk_task task;
};

/* The job must be idle. It takes the events of `segment`, which has some, and leaves it empty. */
PK_MUST_USE bool pk_segment_job_start(struct pk_segment_job *job, struct pk_segment *segment,
                                      const struct pk_heap_index *index, struct pk_error *err);
/* Unless the job is idle: waits for it, and adds its chunks to the run and its entry to the index. */
PK_MUST_USE bool pk_segment_job_finish(struct pk_segment_job *job, struct pk_run *run, struct pk_heap_index *index,
                                       struct pk_error *err);
void pk_segment_job_fini(struct pk_segment_job *job);

#endif
