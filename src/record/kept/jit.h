/* Follows the perf map and the jitdump of one process as they grow. A perf map has no times, so only by seeing when a
 * line appears can a reader tell two functions apart that had one address. */
#ifndef PK_RECORD_KEPT_JIT_H
#define PK_RECORD_KEPT_JIT_H

#include "record/kept/copy.h"

struct pk_jit_files;

/* NULL if memory ran out. */
struct pk_jit_files *pk_jit_files_new(const struct pk_process *process);
void pk_jit_files_free(struct pk_jit_files *files);

/* Follows `path` if it names a jitdump, which its writer announces by mapping it as code. */
void pk_jit_files_offer(struct pk_jit_files *files, const char *path);
/* Copies what is new. True if the process has a perf map. */
bool pk_jit_files_copy(struct pk_jit_files *files, struct pk_copier *copier);

#endif
