/* A program or library that other processes have mapped, and its unwind rules. Not thread-safe. */
#ifndef PK_UNWIND_REMOTE_BINARY_H
#define PK_UNWIND_REMOTE_BINARY_H

#include "base/containers/map.h"
#include "symbol/elf/go_table.h"
#include "unwind/cfi.h"
#include "unwind/remote/maps.h"

struct pk_mapped_binary {
    char *path; /* as its process names it */
    uint64_t device, inode;
    struct pk_elf *elf; /* NULL if it could not be read. Of a file that is gone, only what was loaded. */

    bool indexed;
    struct pk_cfi cfi;
    struct pk_go_table go_table;
    PK_VEC(struct pk_cfi_row) own_rows;
    struct pk_map rule_ids;
    PK_VEC(struct pk_rule) rules;
};

/* Finds the file of `line` through the root of process `pid`, or else in its memory. With a `pid` of 0 it opens
 * `local_path`, which may be NULL. */
PK_MUST_USE bool pk_mapped_binary_open(pid_t pid, const struct pk_maps_line *line, const char *local_path,
                                       struct pk_mapped_binary **out, struct pk_error *err);
void pk_mapped_binary_close(struct pk_mapped_binary *binary);

/* These take link-time addresses. Without memory for its index, a binary has no rules. */
struct pk_rule pk_mapped_binary_rule(struct pk_mapped_binary *binary, uint64_t address);
/* From `address` to the end of its segment, or an empty slice. */
struct pk_text pk_mapped_binary_bytes(const struct pk_mapped_binary *binary, uint64_t address);

#endif
