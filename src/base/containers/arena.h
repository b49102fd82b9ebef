/* Memory for things that die together. A zeroed arena is empty. What it returns never moves. Not thread-safe. */
#ifndef PK_BASE_CONTAINERS_ARENA_H
#define PK_BASE_CONTAINERS_ARENA_H

#include "base/error.h"

#include <stddef.h>

struct pk_arena {
    struct pk_arena_block *blocks;
    size_t used, capacity; /* of the newest block */
};

/* These return NULL when memory runs out. Blocks are aligned for any type, and not zeroed. */
void *pk_arena_alloc(struct pk_arena *arena, size_t bytes);
/* A copy with a NUL after it. */
char *pk_arena_copy(struct pk_arena *arena, const char *text, size_t length);
char *pk_arena_printf(struct pk_arena *arena, const char *format, ...) PK_PRINTF(2, 3);

void pk_arena_fini(struct pk_arena *arena);

#endif
