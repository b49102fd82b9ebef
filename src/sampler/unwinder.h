/* Native stacks, from .eh_frame. Each address's rule is cached, and memory is checked before it is read, so wrong
 * tables cut a stack short and do not crash the host. Code without tables, such as a JIT's, is followed by its frame
 * pointers. Takes no lock and is safe in a signal handler. It may change `errno`. */
#ifndef PK_SAMPLER_UNWINDER_H
#define PK_SAMPLER_UNWINDER_H

#include <stddef.h>
#include <stdint.h>

#include "sampler/arch.h"

/* Call once, outside a signal handler, before the others. */
void pk_unwind_init(void);

/* Stores at most `capacity` frame words (modules.h) of the calling thread, innermost first, and returns how many.
 * Each address lies inside its instruction: return addresses have 1 taken off. */
size_t pk_unwind(const struct pk_site *site, uint64_t *frames, size_t capacity);

/* The same from libgcc, ten times slower: the fallback for complex rules, and the tests' oracle. */
size_t pk_unwind_with_libgcc(const struct pk_site *site, uint64_t *frames, size_t capacity);

#endif
