/* The program's own mappings. */
#ifndef PK_SAMPLER_PRELOAD_MAPPINGS_H
#define PK_SAMPLER_PRELOAD_MAPPINGS_H

#include "sampler/memory_format.h"

/* Records those that were made before the recording was joined, each with its caller for a stack. */
void pk_mappings_catch_up(void);

/* Under --leaks, every change so far. The count is UINT64_MAX if some were lost. */
struct pkp_array pk_mappings_log(void);

/* The image's flags for what its executable has of its own, and the sampler therefore does not see. */
uint32_t pk_mappings_probe(void);

#endif
