/* Follows the perf map and the jitdump of one process as they grow. A perf map has no times, so only by seeing when a
 * line appears can a reader tell two functions apart that had one address. */
#ifndef PK_RECORD_KEPT_JIT_H
#define PK_RECORD_KEPT_JIT_H

#include "record/kept/copy.h"
#include "unwind/remote/maps.h"

struct pk_jit_files;

/* NULL if memory ran out. */
struct pk_jit_files *pk_jit_files_new(const struct pk_process *process);
void pk_jit_files_free(struct pk_jit_files *files);

/* Follows `path` if it names a jitdump, which its writer announces by mapping it as code. */
void pk_jit_files_offer(struct pk_jit_files *files, const char *path);
/* Records where the process has mapped code of a binary a second time, which the loader knows nothing of. */
void pk_jit_files_find_copy(struct pk_jit_files *files, const struct pk_maps *maps, struct pk_copier *copier);
/* Copies what is new. True if the process has a perf map. */
bool pk_jit_files_copy(struct pk_jit_files *files, struct pk_copier *copier);

#endif
