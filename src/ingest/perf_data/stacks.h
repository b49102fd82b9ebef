/* The stack of a sample: its call chain, below what can be unwound from its copy of the user's stack. */
#ifndef PK_INGEST_PERF_DATA_STACKS_H
#define PK_INGEST_PERF_DATA_STACKS_H

#include "ingest/perf_data/machine.h"
#include "ingest/perf_data/sample.h"

enum { PK_PERF_MAX_FRAMES = 8192 }; /* no record holds more addresses */

/* Set the first two fields and zero the rest. */
struct pk_perf_stacks {
    struct pk_run *run;
    struct pk_perf_machine *machine;
    uint64_t unwound, cut;
    struct pk_memory memory;
    struct pk_walked_frame walked[PK_PERF_MAX_FRAMES];
    struct pk_perf_link {
        uint64_t address;
        uint16_t mode;
    } links[PK_PERF_MAX_FRAMES];
    PK_VEC(uint64_t) kernel_addresses; /* of the drafts, outermost first. The caller empties and frees it */
};

/* A stack whose innermost frames, the kernel's, have no names yet: the kernel takes long to list those. */
struct pk_perf_draft {
    pk_stack_id outer;
    size_t first, end; /* in `kernel_addresses` */
};

PK_MUST_USE bool pk_perf_stack_draft(struct pk_perf_stacks *stacks, const struct pk_perf_sample *sample,
                                     struct pk_perf_draft *draft, struct pk_error *err);
PK_MUST_USE bool pk_perf_stack_of(struct pk_perf_stacks *stacks, struct pk_perf_draft draft, pk_stack_id *stack,
                                  struct pk_error *err);
/* Adds the notes on names that are missing and on stacks that are not whole. */
PK_MUST_USE bool pk_perf_stacks_finish(struct pk_perf_stacks *stacks, struct pk_error *err);

#endif
