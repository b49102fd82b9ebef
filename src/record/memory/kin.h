/* Processes that came from one another by `fork` are taken to share a page if they have it at the same address, and not
 * to themselves. But a parent may have rewritten it between two forks, and the kernel shows which page is which only to
 * root. So the count is held to the kernel's proportional shares. */
#ifndef PK_RECORD_MEMORY_KIN_H
#define PK_RECORD_MEMORY_KIN_H

#include "record/memory/holder.h"

/* Sets `copied_bytes` of each family's oldest holder to what the count has surely missed. This costs about as much as a
 * scan of the processes that it concerns. */
void pk_kin_audit(const struct pk_watch *watch);

/* For when a holder of the family has gone, which the last audit had counted. */
void pk_kin_forget_audit(const struct pk_watch *watch, uint64_t family);

#endif
