/* Tells the frames of an allocator from those of its callers, so that self bytes land on the caller. */
#ifndef PK_SYMBOL_ALLOCATOR_H
#define PK_SYMBOL_ALLOCATOR_H

#include "model/run.h"

/* What is known of one run's frames. A zeroed one is ready. */
struct pk_allocator_frames {
    PK_VEC(uint8_t) kinds; /* by frame */
};

/* Cuts `*stack` above its outermost allocator entry point (malloc and kin, operator new, those of jemalloc, tcmalloc
 * and mimalloc), then drops the frames at its leaf end that lie in an allocator's or the sampler's library. */
PK_MUST_USE bool pk_allocator_trim(struct pk_allocator_frames *known, const struct pk_run *run, pk_stack_id *stack,
                                   struct pk_error *err);
void pk_allocator_frames_fini(struct pk_allocator_frames *known);

bool pk_is_allocator_library(const char *path);

#endif
