/* `{profile}` in a command: the place where another profiler writes its file. */
#ifndef PK_CLI_PLACEHOLDER_H
#define PK_CLI_PLACEHOLDER_H

#include "base/containers/arena.h"
#include "base/error.h"

#define PK_PLACEHOLDER "{profile}"

/* `text` with `path` for each placeholder, or NULL for lack of memory. */
const char *pk_placeholder_fill(struct pk_arena *arena, const char *text, const char *path);

/* Makes an empty scratch folder whose name ends in `name`, and sets `*path` to a name in it. A shell reads that path
 * the same with and without quotes. */
PK_MUST_USE bool pk_placeholder_new(struct pk_arena *arena, const char *name, const char **path, struct pk_error *err);
/* Sets `*path` to the one file that was written for it. A profiler may have added to the name, or made it a folder. */
PK_MUST_USE bool pk_placeholder_find(struct pk_arena *arena, const char **path, struct pk_error *err);

#endif
