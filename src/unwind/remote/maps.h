/* The mappings of a process, as /proc/PID/maps lists them. */
#ifndef PK_UNWIND_REMOTE_MAPS_H
#define PK_UNWIND_REMOTE_MAPS_H

#include "base/containers/vec.h"
#include "base/text.h"

#include <sys/types.h>

struct pk_maps_line {
    uint64_t start, end, offset;
    uint64_t device, inode; /* the device is pk_pair(major, minor) */
    bool readable, writable, executable;
    bool deleted;
    const char *path; /* without " (deleted)". Empty for anonymous memory, or a name such as "[vdso]". */
};

/* A zeroed one is empty. */
struct pk_maps {
    PK_VEC(struct pk_maps_line) lines;
    PK_VEC(char) text;
};

/* Replaces the lines. Failure leaves the cause in `errno` too. */
PK_MUST_USE bool pk_maps_read(struct pk_maps *maps, pid_t pid, struct pk_error *err);
void pk_maps_fini(struct pk_maps *maps);

/* Cuts the kernel's " (deleted)" off `path`, and says whether it was there. */
bool pk_maps_cut_deleted(char *path);

#endif
