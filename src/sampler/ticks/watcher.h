/* Timers for a sampler that is linked in, and so does not see threads being created: a thread of its own looks for
 * them. The caller makes sure that start and stop alternate. */
#ifndef PK_SAMPLER_TICKS_WATCHER_H
#define PK_SAMPLER_TICKS_WATCHER_H

#include <pthread.h>

#include "sampler/format.h"

/* The threads that exist have their timers when this returns. Returns 0 or an errno value. */
int pk_watcher_start(enum pkp_clock clock, uint64_t period_ns);

/* Does nothing if this process has no watcher. */
void pk_watcher_stop(void);

/* Starts a thread that takes none of the host's signals. Returns 0 or an errno value. */
int pk_start_own_thread(pthread_t *thread, void *(*routine)(void *unused));

#endif
