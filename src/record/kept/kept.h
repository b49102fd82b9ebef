/* Copies into the recording the files that name its addresses and may be gone when it is imported. */
#ifndef PK_RECORD_KEPT_KEPT_H
#define PK_RECORD_KEPT_KEPT_H

#include "record/monitor.h"

extern const struct pk_watcher pk_watcher_kept;

#endif
