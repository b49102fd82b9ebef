/* Files that appear whole or not at all, and scratch files. */
#ifndef PK_BASE_IO_FILE_H
#define PK_BASE_IO_FILE_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* An empty file in $TMPDIR that has no name, so that nothing is left however the process ends. */
PK_MUST_USE bool pk_file_scratch(int *fd, struct pk_error *err);
PK_MUST_USE bool pk_file_write_at(int fd, const void *bytes, size_t length, uint64_t offset, struct pk_error *err);
/* Fails if the file ends first. */
PK_MUST_USE bool pk_file_read_at(int fd, void *bytes, size_t length, uint64_t offset, struct pk_error *err);

/* A file that replaces `path` only when it is committed. A device or a pipe is written directly. */
struct pk_draft {
    int fd;
    char *target;    /* NULL when written directly */
    char *temporary; /* its name until then */
    bool open, named;
};

PK_MUST_USE bool pk_draft_open(struct pk_draft *draft, const char *path, struct pk_error *err);
PK_MUST_USE bool pk_draft_commit(struct pk_draft *draft, struct pk_error *err);
/* Discards the draft unless it was committed. Accepts a zeroed one. */
void pk_draft_close(struct pk_draft *draft);

#endif
