/* A pprof file's drop_frames and keep_frames: a frame that they select goes, with all that it calls. */
#ifndef PK_INGEST_PPROF_PRUNE_H
#define PK_INGEST_PPROF_PRUNE_H

#include "ingest/pprof/wire.h"

/* Shortens the stack of each node of `file->stacks`. An expression that cannot be used gives a note instead. */
PK_MUST_USE bool pk_pprof_prune(struct pk_run *run, const struct pk_pprof *file, pk_stack_id *stacks,
                                struct pk_error *err);

#endif
