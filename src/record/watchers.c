#include "record/kept/kept.h"
#include "record/memory/watcher.h"
#include "record/monitor.h"
#include "record/outside/outside.h"

extern const struct pk_watcher pk_watcher_wall, pk_watcher_census;

const struct pk_watcher *const pk_watchers[PK_MAX_WATCHERS + 1] = {
    &pk_watcher_outside, &pk_watcher_wall, &pk_watcher_census, &pk_memory_watcher, &pk_watcher_kept, NULL,
};
