/* Compresses a block of memory into one zstd frame with a checksum, and back. A zeroed packer is ready, and keeps its
 * working memory from call to call. Not thread-safe. */
#ifndef PK_BASE_IO_PACK_H
#define PK_BASE_IO_PACK_H

#include "base/io/out.h"

struct pk_packer {
    void *compressor, *decompressor;
    struct pk_out result;
};

/* The result of either is valid until the packer's next call. */
PK_MUST_USE bool pk_pack(struct pk_packer *packer, struct pk_text plain, struct pk_text *packed, struct pk_error *err);
/* Refuses a frame that is damaged, or holds more than PK_MAX_SLURP_BYTES. */
PK_MUST_USE bool pk_unpack(struct pk_packer *packer, struct pk_text packed, struct pk_text *plain,
                           struct pk_error *err);
void pk_packer_fini(struct pk_packer *packer);

#endif
