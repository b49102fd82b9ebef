#include "record/kept/kept.h"
#include "record/monitor.h"

const struct pk_watcher *const pk_watchers[PK_MAX_WATCHERS + 1] = {
    &pk_watcher_kept,
    NULL,
};
