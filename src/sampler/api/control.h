/* profkit_start and its kin. Each returns 0 or an errno value, as profkit.h describes. */
#ifndef PK_SAMPLER_API_CONTROL_H
#define PK_SAMPLER_API_CONTROL_H

#include "profkit/profkit.h"

int pk_control_start(const struct profkit_options *given);
int pk_control_stop(void);
int pk_control_flush(void);
int pk_control_discard(void);
struct profkit_samples *pk_control_samples(void);

#endif
