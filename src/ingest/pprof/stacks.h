/* From a pprof file's locations to a run's frames and stacks. */
#ifndef PK_INGEST_PPROF_STACKS_H
#define PK_INGEST_PPROF_STACKS_H

#include "ingest/kit/importer.h"
#include "ingest/pprof/wire.h"

/* Sets `stacks[node]` for every node of `file->stacks`, which it then releases. Resolves bare addresses, and applies
 * drop_frames. */
PK_MUST_USE bool pk_pprof_stacks(const struct pk_import *import, struct pk_pprof *file, pk_stack_id *stacks,
                                 struct pk_error *err);

#endif
