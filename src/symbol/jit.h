/* A perf-PID.map: the lines "START SIZE NAME" in which a JIT compiler names its code. A zeroed map is empty. */
#ifndef PK_SYMBOL_JIT_H
#define PK_SYMBOL_JIT_H

#include "base/containers/arena.h"
#include "symbol/dwarf/ranges.h"

struct pk_jit_map {
    pk_ranges ranges; /* their values index `names` */
    pk_string_list names;
    struct pk_arena texts;
};

/* Keeps what can be read of a regular file, and skips lines of another shape. Only a lack of memory is a failure. */
PK_MUST_USE bool pk_jit_map_read(struct pk_jit_map *map, const char *path, struct pk_error *err);
void pk_jit_map_fini(struct pk_jit_map *map);

/* The name of the code that was written last at an address, or NULL. */
const char *pk_jit_map_find(const struct pk_jit_map *map, uint64_t address);

#endif
