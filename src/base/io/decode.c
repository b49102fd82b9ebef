#include "base/io/decode.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

static void advance(struct pk_decoding *decoding, size_t used, size_t written) {
    decoding->source = pk_text_after(decoding->source, used);
    decoding->target += written;
    decoding->room -= written;
}

static bool is_gzip(struct pk_text head) {
    return pk_text_starts(head, "\x1f\x8b");
}

static void *gzip_open(void) {
    z_stream *stream = calloc(1, sizeof *stream);
    if (!stream || inflateInit2(stream, 16 + MAX_WBITS) != Z_OK) {
        free(stream);
        return NULL;
    }
    return stream;
}

static uInt clamp(size_t size) {
    return size < UINT32_MAX ? (uInt)size : UINT32_MAX;
}

static bool gzip_step(struct pk_decoding *decoding, struct pk_error *err) {
    z_stream *stream = decoding->state;
    if (decoding->may_end) {
        /* Members may follow each other, and gzip itself ignores zeros after the last. */
        while (decoding->source.length && !decoding->source.at[0])
            advance(decoding, 1, 0);
        if (!decoding->source.length)
            return true;
        inflateReset(stream);
    }
    stream->next_in = (const Bytef *)decoding->source.at;
    stream->avail_in = clamp(decoding->source.length);
    stream->next_out = (Bytef *)decoding->target;
    stream->avail_out = clamp(decoding->room);
    int status = inflate(stream, Z_NO_FLUSH);
    size_t used = (size_t)((const char *)stream->next_in - decoding->source.at);
    size_t written = (size_t)((char *)stream->next_out - decoding->target);
    advance(decoding, used, written);
    decoding->may_end = status == Z_STREAM_END;
    if (status == Z_MEM_ERROR)
        return pk_fail_memory(err);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return pk_fail(err, PK_E_FORMAT, "the gzip stream is damaged (%s)", stream->msg ? stream->msg : "bad data");
    return true;
}

static void gzip_close(void *state) {
    inflateEnd(state);
    free(state);
}

static bool is_zstd(struct pk_text head) {
    /* The second is a skippable frame, such as pzstd starts with, which has sixteen magic numbers. */
    return pk_text_starts(head, "\x28\xb5\x2f\xfd") ||
           (head.length && (head.at[0] & 0xf0) == 0x50 && pk_text_starts(pk_text_after(head, 1), "\x2a\x4d\x18"));
}

static void *zstd_open(void) {
    return ZSTD_createDStream();
}

static bool zstd_step(struct pk_decoding *decoding, struct pk_error *err) {
    ZSTD_inBuffer in = {decoding->source.at, decoding->source.length, 0};
    ZSTD_outBuffer out = {decoding->target, decoding->room, 0};
    size_t status = ZSTD_decompressStream(decoding->state, &out, &in);
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        return pk_fail_memory(err);
    if (ZSTD_isError(status))
        return pk_fail(err, PK_E_FORMAT, "the zstd stream cannot be read (%s)", ZSTD_getErrorName(status));
    advance(decoding, in.pos, out.pos);
    if (in.pos || out.pos)
        decoding->may_end = status == 0;
    return true;
}

static void zstd_close(void *state) {
    ZSTD_freeDStream(state);
}

static bool is_utf16(struct pk_text head) {
    return pk_text_starts(head, "\xff\xfe") || pk_text_starts(head, "\xfe\xff");
}

static void *utf16_open(void) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    return converter == (iconv_t)-1 ? NULL : converter;
}

static bool utf16_step(struct pk_decoding *decoding, struct pk_error *err) {
    char *source = (char *)decoding->source.at;
    size_t left = decoding->source.length;
    bool invalid =
        iconv(decoding->state, &source, &left, &decoding->target, &decoding->room) == (size_t)-1 && errno == EILSEQ;
    /* What precedes the fault is handed on first, so that the reader knows the line. */
    if (invalid && left == decoding->source.length)
        return pk_fail(err, PK_E_FORMAT, "the UTF-16 text has half a surrogate pair");
    decoding->source = (struct pk_text){source, left};
    decoding->may_end = !left;
    return true;
}

static void utf16_close(void *state) {
    iconv_close(state);
}

const struct pk_decoder *pk_decoder_for(struct pk_text head) {
    static const struct pk_decoder decoders[] = {
        {"gzip", is_gzip, gzip_open, gzip_step, gzip_close},
        {"zstd", is_zstd, zstd_open, zstd_step, zstd_close},
        {"UTF-16", is_utf16, utf16_open, utf16_step, utf16_close},
    };
    for (size_t i = 0; i < PK_COUNT(decoders); i++)
        if (decoders[i].recognize(head))
            return &decoders[i];
    return NULL;
}
