/* CPython keeps dead lists and dicts for reuse, and a block that is reused without a call would stay on the
 * line that first allocated it. This has them freed, as instances of a subclass are. Tuples are left
 * alone: calls make so many that following them would cost a fifth more. */
#ifndef PK_SAMPLER_PRELOAD_FREE_LISTS_H
#define PK_SAMPLER_PRELOAD_FREE_LISTS_H

#include "interpreter/exports.h"

/* The interpreter must never be unloaded. One thread at a time may call these, also while it runs. */
void pk_free_lists_bypass(const struct pk_exports *exports);
void pk_free_lists_restore(void);

#endif
