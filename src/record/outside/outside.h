/* Records CPU time and page faults with no code in the program: by perf events, or else by ptrace. */
#ifndef PK_RECORD_OUTSIDE_OUTSIDE_H
#define PK_RECORD_OUTSIDE_OUTSIDE_H

#include "record/monitor.h"

extern const struct pk_watcher pk_watcher_outside;

#endif
