#include "record/monitor.h"

const struct pk_watcher *const pk_watchers[PK_MAX_WATCHERS + 1] = {
    NULL,
};
