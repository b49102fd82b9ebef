#include "base/io/pack.h"

#include "base/limits.h"

#include <zstd.h>

enum { LEVEL = 1 };

bool pk_pack(struct pk_packer *packer, struct pk_text plain, struct pk_text *packed, struct pk_error *err) {
    if (plain.length > PK_MAX_SLURP_BYTES)
        return pk_fail(err, PK_E_LIMIT, "a chunk is larger than %zu MiB, which is the limit", PK_MAX_SLURP_BYTES >> 20);
    if (!packer->compressor) {
        if (!(packer->compressor = ZSTD_createCCtx()))
            return pk_fail_memory(err);
        ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel, LEVEL);
        ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_checksumFlag, 1);
    }
    size_t bound = ZSTD_compressBound(plain.length);
    char *room = pk_out_room(&packer->result, bound);
    if (!room)
        return pk_fail_memory(err);
    *packed = (struct pk_text){room, ZSTD_compress2(packer->compressor, room, bound, plain.at, plain.length)};
    return !ZSTD_isError(packed->length) || pk_fail_memory(err);
}

bool pk_unpack(struct pk_packer *packer, struct pk_text packed, struct pk_text *plain, struct pk_error *err) {
    unsigned long long length = ZSTD_getFrameContentSize(packed.at, packed.length);
    if (length > PK_MAX_SLURP_BYTES)
        return pk_fail(err, PK_E_STORE, "a compressed chunk has a damaged header");
    char *room = pk_out_room(&packer->result, length + 1);
    if (!room || (!packer->decompressor && !(packer->decompressor = ZSTD_createDCtx())))
        return pk_fail_memory(err);
    *plain = (struct pk_text){room, ZSTD_decompressDCtx(packer->decompressor, room, length, packed.at, packed.length)};
    return !ZSTD_isError(plain->length) ||
           pk_fail(err, PK_E_STORE, "a compressed chunk is damaged: %s", ZSTD_getErrorName(plain->length));
}

void pk_packer_fini(struct pk_packer *packer) {
    ZSTD_freeCCtx(packer->compressor);
    ZSTD_freeDCtx(packer->decompressor);
    pk_out_fini(&packer->result);
    *packer = (struct pk_packer){0};
}
