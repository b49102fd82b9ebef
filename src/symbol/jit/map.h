/* What a JIT compiler has said of its code, in a perf-PID.map or a jitdump. Times are on CLOCK_MONOTONIC.
 * A zeroed map is empty. */
#ifndef PK_SYMBOL_JIT_MAP_H
#define PK_SYMBOL_JIT_MAP_H

#include "base/containers/arena.h"
#include "base/containers/map.h"
#include "base/text.h"
#include "symbol/dwarf/ranges.h"

struct pk_jit_code {
    const char *name;
    int64_t since_ns;
    uint32_t frame; /* the user's, to remember what the name became; 0 at first */
};

/* V8 maps its builtins a second time, within reach of short calls, and lists them only where they were. */
struct pk_jit_copy {
    uint64_t start, bytes, original;
};

struct pk_jit_map {
    struct pk_jit_copy copy;
    PK_VEC(struct pk_jit_code) codes;
    pk_ranges ranges; /* their values index `codes` */
    bool is_sorted, has_dump;
    struct pk_map newest; /* by start: 1 + an index of `codes` */
    struct pk_arena texts;
};

bool pk_jit_is_dump(struct pk_text bytes);
/* Adds a whole jitdump, or whole lines of a perf map. The lines have no times, and count from `since_ns`. What has
 * another shape is skipped, so only a lack of memory is a failure. */
PK_MUST_USE bool pk_jit_map_add(struct pk_jit_map *map, struct pk_text bytes, int64_t since_ns, struct pk_error *err);
/* The same for a file, if there is one. */
PK_MUST_USE bool pk_jit_map_read(struct pk_jit_map *map, const char *path, struct pk_error *err);
void pk_jit_map_fini(struct pk_jit_map *map);

/* The code at an address at `now_ns`, or NULL. Before the first that is known there, it is that one: some maps are
 * written at exit. Lowers `*until_ns` to the time at which other code takes the address. */
struct pk_jit_code *pk_jit_map_find(struct pk_jit_map *map, uint64_t address, int64_t now_ns, int64_t *until_ns);

#endif
