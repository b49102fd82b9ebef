/* The functions that the modules of another process export, read from its memory: their files may have been replaced.
 */
#ifndef PK_RECORD_ATTACH_EXPORTS_H
#define PK_RECORD_ATTACH_EXPORTS_H

#include "unwind/remote/space.h"

/* The function's address in the process, or 0. */
uint64_t pk_export_find(pid_t pid, const struct pk_placed *module, const char *name);

#endif
