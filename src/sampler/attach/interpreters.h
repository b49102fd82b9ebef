/* The interpreter of a process that was running before the sampler came. */
#ifndef PK_SAMPLER_ATTACH_INTERPRETERS_H
#define PK_SAMPLER_ATTACH_INTERPRETERS_H

/* Has its frames read and its small objects counted, if there is one, until pk_interpreters_clear. */
void pk_interpreters_set(void);
void pk_interpreters_clear(void);

#endif
