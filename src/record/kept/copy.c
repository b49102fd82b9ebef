#include "record/kept/copy.h"

uint32_t pk_copy_begin(struct pk_copier *copier, enum pkp_kept_type type, pid_t pid, const char *path) {
    pk_stream_write_named(pk_monitor_stream(copier->monitor, NULL), PKP_KEPT_FILE, PK_NUMBERS(type, (uint64_t)pid),
                          path);
    return ++copier->files;
}

bool pk_copy_has_room(const struct pk_copier *copier, uint64_t bytes) {
    return copier->bytes + bytes <= PKP_MAX_KEPT_BYTES;
}

void pk_copy_piece(struct pk_copier *copier, uint32_t file, uint64_t since_ns, const void *bytes, size_t length) {
    struct pk_stream *stream = pk_monitor_stream(copier->monitor, NULL);
    unsigned char *at = pk_stream_begin(stream, PKP_KEPT_PIECE, 3 * (size_t)PK_VARINT_BYTES + length);
    if (at)
        pk_stream_commit(stream, pk_put_bytes(pk_put(pk_put(at, file), since_ns), bytes, length));
    copier->bytes += length;
}
