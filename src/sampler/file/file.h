/* A .pkp file as its writers share it. No function changes the file's position or needs another to have finished. */
#ifndef PK_SAMPLER_FILE_FILE_H
#define PK_SAMPLER_FILE_FILE_H

#include <limits.h>

#include "sampler/format.h"
#include "sampler/os.h"

struct pk_pkp_file {
    struct pkp_header *header; /* a shared mapping */
    struct pk_kept_file kept;
    _Atomic bool lost;   /* it was found that the file cannot be opened again */
    char path[PATH_MAX]; /* absolute; empty when only the header exists, in memory */
};

/* Replaces `path`, which may be NULL. Of `settings`, the periods, interval, duration, depth, control and modes are
 * used. These two return 0 or an errno value; EINVAL means that the path is no regular file, or no .pkp of this
 * version. */
int pk_pkp_file_create(struct pk_pkp_file *file, const char *path, const struct pkp_header *settings);
int pk_pkp_file_open(struct pk_pkp_file *file, const char *path);
/* The same, and takes over a descriptor of that file. */
int pk_pkp_file_adopt(struct pk_pkp_file *file, const char *path, int fd);

/* Keeps `path`. */
void pk_pkp_file_close(struct pk_pkp_file *file);

/* Maps a new chunk of at least `bytes`, with its disk space reserved. On failure it returns NULL and ends the
 * recording, for every process unless this one has only lost the file. Safe in a signal handler. */
struct pkp_chunk *pk_pkp_file_add_chunk(struct pk_pkp_file *file, size_t bytes, uint32_t stream, uint32_t image);

#endif
