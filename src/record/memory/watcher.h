/* Follows the resident memory of every recorded process, with or without a sampler in it. */
#ifndef PK_RECORD_MEMORY_WATCHER_H
#define PK_RECORD_MEMORY_WATCHER_H

#include "record/monitor.h"

extern const struct pk_watcher pk_memory_watcher;

#endif
