/* Programs that cannot be recorded: how to tell, and how to say so. Safe in a signal handler and after vfork. */
#ifndef PK_SAMPLER_FILE_ABSENCE_H
#define PK_SAMPLER_FILE_ABSENCE_H

#include <stdbool.h>

#include "sampler/format.h"

/* Why the loader would not preload the sampler if the calling process ran this file, or 0. It may change `errno`. */
enum pkp_absence pk_absence_of_program(const char *path);

/* Counts a process under the last part of `path`. `header` is the file's own, as mapped. */
void pk_absence_add(struct pkp_header *header, enum pkp_absence cause, const char *path);

/* `name` may be cut, as the kernel's names of processes are. */
bool pk_absence_is_known(const struct pkp_header *header, const char *name);

#endif
