#include "base/io/decode.h"

#include "base/io/cursor.h"
#include "base/utf8.h"

#include <libdeflate.h>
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

/* zlib's checksum would take a tenth of its time, so libdeflate's is used, and a member's trailer is checked here. */
struct gzip {
    z_stream stream;
    uint32_t crc;
    char trailer[8]; /* the last bytes that zlib took */
};

static void *gzip_open(void) {
    struct gzip *gzip = calloc(1, sizeof *gzip);
    if (!gzip || inflateInit2(&gzip->stream, 16 + MAX_WBITS) != Z_OK) {
        free(gzip);
        return NULL;
    }
    inflateValidate(&gzip->stream, false);
    return gzip;
}

static void keep_trailer(struct gzip *gzip, const char *taken, size_t count) {
    size_t fresh = count < sizeof gzip->trailer ? count : sizeof gzip->trailer, kept = sizeof gzip->trailer - fresh;
    memmove(gzip->trailer, gzip->trailer + fresh, kept);
    memcpy(gzip->trailer + kept, taken + count - fresh, fresh);
}

static bool check_trailer(const struct gzip *gzip, struct pk_error *err) {
    struct pk_cursor cur = pk_cursor_over((struct pk_text){gzip->trailer, sizeof gzip->trailer}, 0);
    const char *wrong = pk_cursor_u32(&cur) != gzip->crc                          ? "data"
                        : pk_cursor_u32(&cur) != (uint32_t)gzip->stream.total_out ? "length"
                                                                                  : NULL;
    return !wrong || pk_fail(err, PK_E_FORMAT, "the gzip stream is damaged (incorrect %s check)", wrong);
}

static uInt clamp(size_t size) {
    return size < UINT32_MAX ? (uInt)size : UINT32_MAX;
}

static bool gzip_step(struct pk_decoding *decoding, struct pk_error *err) {
    struct gzip *gzip = decoding->state;
    z_stream *stream = &gzip->stream;
    if (decoding->may_end) {
        /* Members may follow each other, and gzip itself ignores zeros after the last. */
        while (decoding->source.length && !decoding->source.at[0])
            advance(decoding, 1, 0);
        if (!decoding->source.length)
            return true;
        inflateReset(stream);
        gzip->crc = 0;
    }
    stream->next_in = (const Bytef *)decoding->source.at;
    stream->avail_in = clamp(decoding->source.length);
    stream->next_out = (Bytef *)decoding->target;
    stream->avail_out = clamp(decoding->room);
    int status = inflate(stream, Z_NO_FLUSH);
    size_t used = (size_t)((const char *)stream->next_in - decoding->source.at);
    size_t written = (size_t)((char *)stream->next_out - decoding->target);
    keep_trailer(gzip, decoding->source.at, used);
    gzip->crc = libdeflate_crc32(gzip->crc, decoding->target, written);
    advance(decoding, used, written);
    decoding->may_end = status == Z_STREAM_END;
    if (status == Z_MEM_ERROR)
        return pk_fail_memory(err);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return pk_fail(err, PK_E_FORMAT, "the gzip stream is damaged (%s)", stream->msg ? stream->msg : "bad data");
    return status != Z_STREAM_END || check_trailer(gzip, err);
}

static void gzip_close(void *state) {
    inflateEnd(&((struct gzip *)state)->stream);
    free(state);
}

static bool is_zstd(struct pk_text head) {
    /* The second is the skippable frame that pzstd starts with. */
    return pk_text_starts(head, "\x28\xb5\x2f\xfd") || pk_text_starts(head, "\x50\x2a\x4d\x18");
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

struct utf16 {
    bool started, big_endian;
};

static bool is_utf16(struct pk_text head) {
    return pk_text_starts(head, "\xff\xfe") || pk_text_starts(head, "\xfe\xff");
}

static void *utf16_open(void) {
    return calloc(1, sizeof(struct utf16));
}

static uint32_t code_unit(const struct utf16 *utf16, const char *at) {
    return (uint32_t)(unsigned char)at[!utf16->big_endian] << 8 | (unsigned char)at[utf16->big_endian];
}

static bool utf16_step(struct pk_decoding *decoding, struct pk_error *err) {
    (void)err;
    struct utf16 *utf16 = decoding->state;
    if (!utf16->started) {
        *utf16 = (struct utf16){.started = true, .big_endian = decoding->source.at[0] == '\xfe'};
        advance(decoding, 2, 0);
    }
    while (decoding->source.length >= 2 && decoding->room >= 4) {
        uint32_t character = code_unit(utf16, decoding->source.at);
        size_t used = 2;
        if ((character & 0xfc00) == 0xd800) {
            if (decoding->source.length < 4)
                break;
            uint32_t low = code_unit(utf16, decoding->source.at + 2);
            if ((low & 0xfc00) == 0xdc00) {
                character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
                used = 4;
            }
        }
        advance(decoding, used, pk_utf8_encode(character, decoding->target));
    }
    decoding->may_end = !decoding->source.length;
    return true;
}

const struct pk_decoder *pk_decoder_for(struct pk_text head) {
    static const struct pk_decoder decoders[] = {
        {"gzip", is_gzip, gzip_open, gzip_step, gzip_close},
        {"zstd", is_zstd, zstd_open, zstd_step, zstd_close},
        {"UTF-16", is_utf16, utf16_open, utf16_step, free},
    };
    for (size_t i = 0; i < PK_COUNT(decoders); i++)
        if (decoders[i].recognize(head))
            return &decoders[i];
    return NULL;
}
