/* A perf.data that only perf can decode, read from the output of the user's `perf script`. */
#ifndef PK_INGEST_PERF_DATA_THROUGH_PERF_H
#define PK_INGEST_PERF_DATA_THROUGH_PERF_H

#include "ingest/kit/importer.h"

/* `fd` is the recording, which is also at `path` unless that is NULL. `reason` is what it has that we cannot read. */
PK_MUST_USE bool pk_perf_data_through_perf(const struct pk_import *import, int fd, const char *path, const char *reason,
                                           struct pk_error *err);

#endif
