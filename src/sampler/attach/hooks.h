/* Sends the allocator's calls through wrappers, in a process that is running already. Not thread-safe. */
#ifndef PK_SAMPLER_ATTACH_HOOKS_H
#define PK_SAMPLER_ATTACH_HOOKS_H

void pk_hooks_set(void);
/* A pointer to a wrapper that the program has copied meanwhile keeps working, at the cost of a jump. */
void pk_hooks_clear(void);

#endif
