/* Recognises a stack that was unwound before, without unwinding it. Where an unwind goes depends only on its site, on
 * the stack's words that it reads, and on the modules that it meets. So if all those are as they were, it is the same
 * stack, and they can be compared side by side, where an unwind has to wait for each frame to find the next.
 * It is only a cache: when full, it starts again. Not thread-safe. */
#ifndef PK_SAMPLER_STACKS_TRAILS_H
#define PK_SAMPLER_STACKS_TRAILS_H

#include "sampler/stacks/unwinder.h"

struct pk_trails;

/* Each takes up to a megabyte. NULL if the process has `most` of them already, or memory ran out. */
struct pk_trails *pk_trails_new(size_t most);
void pk_trails_free(struct pk_trails *trails);

/* The id under which the calling thread's stack from `site` was remembered, or 0. */
uint32_t pk_trails_recall(struct pk_trails *trails, const struct pk_site *site);

/* Follows a pk_trails_recall that gave 0, and an unwind from the same site that left `trail` and `frames`. */
void pk_trails_remember(struct pk_trails *trails, const struct pk_site *site, const struct pk_trail *trail,
                        const uint64_t *frames, size_t depth, uint32_t id);

/* Another id, for a stack together with something else that the caller knows, of which `context` is a digest. The first
 * gives 0 if it is not known, or no longer. The second follows that, and a pk_trails_recall of the same site. */
uint32_t pk_trails_take_shortcut(struct pk_trails *trails, const struct pk_site *site, uint64_t context);
void pk_trails_add_shortcut(struct pk_trails *trails, uint64_t context, uint32_t id);

#endif
