/* What a program's file tells of whether the sampler can be preloaded into it. */
#ifndef PK_RECORD_PROGRAM_H
#define PK_RECORD_PROGRAM_H

#include <stdint.h>

/* Any of PKP_MODE_STATIC, PKP_MODE_GO and PKP_MODE_FOREIGN. A script is judged by its interpreter. */
uint64_t pk_program_obstacle(const char *path);

#endif
