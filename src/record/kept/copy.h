/* The KEPT_FILE and KEPT_PIECE records of one recording. */
#ifndef PK_RECORD_KEPT_COPY_H
#define PK_RECORD_KEPT_COPY_H

#include "record/monitor.h"

enum { PK_KEPT_PIECE_BYTES = 16 * 1024 };

struct pk_copier {
    struct pk_monitor *monitor;
    uint32_t files;
    uint64_t bytes;
};

/* Begins a file, and returns its number. */
uint32_t pk_copy_begin(struct pk_copier *copier, enum pkp_kept_type type, pid_t pid, const char *path);
/* Whether the recording may take that many more bytes. */
bool pk_copy_has_room(const struct pk_copier *copier, uint64_t bytes);
/* Appends at most PK_KEPT_PIECE_BYTES, which the file did not have before `since_ns` of the recording. */
void pk_copy_piece(struct pk_copier *copier, uint32_t file, uint64_t since_ns, const void *bytes, size_t length);

#endif
