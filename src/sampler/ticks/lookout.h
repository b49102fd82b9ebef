/* Elapsed time where `record` cannot take it from outside: when there is no `record`, or when a runtime has stacks and
 * labels of its own. A thread of the sampler then looks at the others through /proc, and signals none. */
#ifndef PK_SAMPLER_TICKS_LOOKOUT_H
#define PK_SAMPLER_TICKS_LOOKOUT_H

#include "sampler/thread.h"

/* Starts it, if the recording has wall time and it is not running. Not for a signal handler. */
void pk_lookout_start(void);

/* The same if it ran before: in a new thread, or in a forked child. */
void pk_lookout_resume(void);

/* For a thread that has given up its record and is about to end. */
void pk_lookout_leave(const struct pk_thread *thread);

#endif
