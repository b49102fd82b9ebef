/* Loads the sampler into a running process, and turns it off again. A deputy does both, so that whatever ends the
 * recording leaves no thread halfway and no hook on. */
#ifndef PK_RECORD_ATTACH_GUARD_H
#define PK_RECORD_ATTACH_GUARD_H

#include "record/attach/deputy.h"
#include "sampler/file/file.h"

/* Fails, without touching the process, if there is no safe way to load the sampler into it. */
PK_MUST_USE bool pk_guard_check(pid_t pid, struct pk_error *err);

/* The sampler writes to the first image of `file`, from when the guard is started until it is dismissed. */
PK_MUST_USE bool pk_guard_appoint(struct pk_deputy *guard, pid_t pid, struct pk_pkp_file *file, const char *library,
                                  struct pk_error *err);

#endif
