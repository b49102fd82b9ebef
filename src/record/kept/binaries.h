/* Holds on to the binaries that recorded processes map, and copies those that lose their path meanwhile. */
#ifndef PK_RECORD_KEPT_BINARIES_H
#define PK_RECORD_KEPT_BINARIES_H

#include "base/containers/map.h"
#include "record/kept/copy.h"
#include "unwind/remote/maps.h"

/* A zeroed one is empty. */
struct pk_held_binaries {
    PK_VEC(struct pk_held_binary) held;
    struct pk_map seen; /* by device, inode and path */
};

/* `line` maps code from a file. */
void pk_held_binaries_add(struct pk_held_binaries *binaries, const struct pk_monitor *monitor,
                          const struct pk_process *process, const struct pk_maps_line *line);
/* Copies what an import would not find, the vDSO included, and releases all. */
void pk_held_binaries_finish(struct pk_held_binaries *binaries, struct pk_copier *copier);

#endif
