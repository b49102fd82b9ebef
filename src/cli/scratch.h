/* The process's private folder in $TMPDIR, for files that need a name. A signal that ends the process removes it,
 * unless that is SIGKILL or a crash. Not thread-safe. */
#ifndef PK_CLI_SCRATCH_H
#define PK_CLI_SCRATCH_H

#include "base/error.h"

/* A new path in the folder that ends in `name`. It lives until pk_scratch_remove. The first call makes the folder and
 * sets signal handlers, so it must not come while a child runs. */
PK_MUST_USE bool pk_scratch_path(const char *name, const char **path, struct pk_error *err);
/* Until pk_scratch_let_go, nothing removes the folder, and a signal says where it is. Returns it, or NULL if there is
 * none. */
const char *pk_scratch_keep(void);
void pk_scratch_let_go(void);
/* Removes the folder, if there is one, with all that is in it. */
void pk_scratch_remove(void);

#endif
