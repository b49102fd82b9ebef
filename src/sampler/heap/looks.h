/* Asks `record` to look at the resident pages at the moments that polling would miss: before memory falls from a new
 * height, and at the exit. The thread waits for the look. May change `errno`. */
#ifndef PK_SAMPLER_HEAP_LOOKS_H
#define PK_SAMPLER_HEAP_LOOKS_H

#include "sampler/os.h"

/* What this thread has given back lately, less what it has taken since. */
extern PK_THREAD_LOCAL uint64_t pk_look_released;

static inline void pk_look_taking(uint64_t bytes) {
    pk_look_released -= bytes < pk_look_released ? bytes : pk_look_released;
}

bool pk_look_before_fall(uint64_t bytes);

enum { PK_LEAST_FALL_BYTES = 1 << 20 };

/* Call it before the release is recorded or carried out. A fall below `doubt_bytes` may be chance. True if there was a
 * look. */
static inline bool pk_look_releasing(uint64_t bytes, uint64_t doubt_bytes) {
    return PK_UNLIKELY((pk_look_released += bytes) >= PK_LEAST_FALL_BYTES) && pk_look_released >= doubt_bytes &&
           pk_look_before_fall(bytes);
}

void pk_look_at_exit(void);

/* Waits at most `patience_ns` for an answer. False if none came. */
bool pk_look_ask(uint64_t patience_ns);

#endif
