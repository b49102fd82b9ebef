/* Finds the images that have joined a growing .pkp file, by the IMAGE records that begin their first chunks. */
#ifndef PK_RECORD_ROLL_H
#define PK_RECORD_ROLL_H

#include "sampler/file/file.h"

struct pk_roll;

struct pk_roll_entry {
    uint32_t image;
    pid_t pid; /* as the process itself sees it */
    uint64_t started, flags;
};

/* NULL if memory ran out. */
struct pk_roll *pk_roll_new(struct pk_pkp_file *file);
void pk_roll_free(struct pk_roll *roll);

/* Calls `found` for each image that is new since the last call. It costs nothing if there is none. */
void pk_roll_call(struct pk_roll *roll, void (*found)(const struct pk_roll_entry *entry, void *context), void *context);

#endif
