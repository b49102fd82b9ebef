/* Which code another process has where. Not thread-safe. */
#ifndef PK_UNWIND_REMOTE_SPACE_H
#define PK_UNWIND_REMOTE_SPACE_H

#include "base/containers/arena.h"
#include "unwind/remote/binary.h"

/* A binary's code at one place. It never changes, and lives as long as its pk_binaries. */
struct pk_placed {
    uint64_t start, end;
    uint64_t link_start; /* the link-time address of `start`; its file offset if the binary could not be read */
    struct pk_mapped_binary *binary;
    uint32_t id; /* from 1, and dense */
    bool is_program;
};

/* What the processes of a recording share, so that each file is opened once. A zeroed one is empty. */
struct pk_binaries {
    PK_VEC(struct pk_mapped_binary *) opened;
    PK_VEC(struct pk_placed *) placed; /* by id - 1 */
    struct pk_map opened_ids, placed_ids;
    struct pk_arena arena;
};

struct pk_code_range {
    uint64_t start, end;
    const struct pk_placed *placed; /* NULL for code in no file, such as a JIT's */
};

/* Set the first two fields and zero the rest. */
struct pk_space {
    struct pk_binaries *binaries;
    pid_t pid; /* 0 if the process is no longer there to ask */
    PK_VEC(struct pk_code_range) ranges;
};

/* Replaces the ranges by those of /proc/PID/maps. If that cannot be read they stay, and `errno` has the cause. */
PK_MUST_USE bool pk_space_load(struct pk_space *space, struct pk_error *err);
/* Adds one executable mapping, over whatever was there. For `local_path`, see pk_mapped_binary_open. */
PK_MUST_USE bool pk_space_map(struct pk_space *space, const struct pk_maps_line *line, const char *local_path,
                              struct pk_error *err);
/* Gives a forked child its parent's ranges. */
PK_MUST_USE bool pk_space_inherit(struct pk_space *child, const struct pk_space *parent, struct pk_error *err);
/* NULL if there is no code at `address`. */
const struct pk_code_range *pk_space_find(const struct pk_space *space, uint64_t address);
/* Forgets the ranges, as after `exec`. The space can be used again. */
void pk_space_fini(struct pk_space *space);

void pk_binaries_fini(struct pk_binaries *binaries);

static inline uint64_t pk_placed_link_address(const struct pk_placed *placed, uint64_t address) {
    return address - placed->start + placed->link_start;
}

#endif
