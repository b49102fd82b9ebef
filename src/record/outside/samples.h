/* Turns the kernel's perf records into those of the recording. Copied stacks are unwound at once, and not kept. */
#ifndef PK_RECORD_OUTSIDE_SAMPLES_H
#define PK_RECORD_OUTSIDE_SAMPLES_H

#include "record/outside/events.h"

/* Takes all that has happened until `now_ns` of the recording. */
void pk_samples_take(struct pk_perf_events *events, uint64_t now_ns);

#endif
