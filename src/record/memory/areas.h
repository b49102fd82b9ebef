/* The mappings of a process, and what each is for, as far as /proc/PID/maps tells. */
#ifndef PK_RECORD_MEMORY_AREAS_H
#define PK_RECORD_MEMORY_AREAS_H

#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "base/text.h"
#include "sampler/format.h"

struct pk_area {
    uint64_t start, end;
    uint64_t object, offset; /* the file's device and inode as one number, or 0; and where in it the area starts */
    struct pk_text name;
    enum pkp_area_kind kind;
    bool is_own; /* profkit's */
    bool is_accessible, is_writable, is_executable, is_shared;
};

/* Zeroed, it is empty. */
struct pk_areas {
    PK_VEC(struct pk_area) list; /* by address */
    PK_VEC(char) text;           /* holds the names */
};

/* `module_bytes` remembers how far each binary reaches in memory. False if the process is gone or closed to us. */
bool pk_areas_read(struct pk_areas *areas, int proc_fd, struct pk_map *module_bytes);
void pk_areas_fini(struct pk_areas *areas);

#endif
