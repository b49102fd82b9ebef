/* Native stacks, from .eh_frame. Each address's rule is cached, and memory is checked before it is read, so wrong
 * tables cut a stack short and do not crash the host. Code without tables, such as a JIT's, is followed by its frame
 * pointers. Takes no lock and is safe in a signal handler. It may change `errno`. */
#ifndef PK_SAMPLER_STACKS_UNWINDER_H
#define PK_SAMPLER_STACKS_UNWINDER_H

#include <stddef.h>
#include <stdint.h>

#include "sampler/arch.h"

/* Call once, outside a signal handler, before the others. */
void pk_unwind_init(void);

enum { PK_MAX_TRAIL = 512 };

/* What an unwind read that decided its way. */
struct pk_trail {
    bool whole;   /* false if it is too long, or if more than the site and these words had a say */
    bool uses_fp; /* the site's frame pointer was followed */
    uint16_t count;
    uint32_t reach; /* bytes above the site's stack pointer that hold the words */
    /* Each is like a frame word, with its index from the stack pointer in place of a module's number. */
    uint64_t words[PK_MAX_TRAIL];
};

/* Stores at most `capacity` frame words (modules.h) of the calling thread, innermost first, and returns how many.
 * Each address lies inside its instruction: return addresses have 1 taken off. */
size_t pk_unwind(const struct pk_site *site, uint64_t *frames, size_t capacity);

/* The same, and where each frame's part of the stack ends (its CFA), or UINTPTR_MAX if that is unknown. */
size_t pk_unwind_with_cfas(const struct pk_site *site, uint64_t *frames, uintptr_t *cfas, size_t capacity);

/* The same as pk_unwind, for a site that was not interrupted. */
size_t pk_unwind_leaving_trail(const struct pk_site *site, uint64_t *frames, size_t capacity, struct pk_trail *trail);

/* How much of the calling thread's stack is known to be readable from `sp` up. */
size_t pk_unwind_known_bytes_above(uintptr_t sp);

/* What pk_unwind gives, from libgcc and ten times slower: the fallback for complex rules, and the tests' oracle. */
size_t pk_unwind_with_libgcc(const struct pk_site *site, uint64_t *frames, size_t capacity);

#endif
