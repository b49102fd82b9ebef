/* Suppressions of leaks, in LeakSanitizer's form. They match names, so they go into the file for the importer. */
#ifndef PK_RECORD_MEMORY_SUPPRESSIONS_H
#define PK_RECORD_MEMORY_SUPPRESSIONS_H

#include "base/containers/arena.h"
#include "record/monitor.h"

/* Appends the file's patterns, which live in `arena`. */
PK_MUST_USE bool pk_suppressions_read(const char *path, struct pk_arena *arena, pk_string_list *patterns,
                                      struct pk_error *err);
void pk_suppressions_write(struct pk_monitor *monitor, const pk_string_list *patterns);

#endif
