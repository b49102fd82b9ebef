/* Bounds-checked reading of binary input. Failure is sticky: later reads yield zero and the offset stays at the first
 * bad read, so check pk_cursor_ok once per record, before using its values. A cursor owns nothing. */
#ifndef PK_BASE_IO_CURSOR_H
#define PK_BASE_IO_CURSOR_H

#include "base/text.h"

#include <endian.h>

struct pk_cursor {
    const unsigned char *start, *at, *end;
    uint64_t base; /* the file offset of `start`, for messages */
    bool failed, big_endian;
    uint8_t word_bytes;
};

/* Little-endian, with 8-byte words. */
static inline struct pk_cursor pk_cursor_over(struct pk_text bytes, uint64_t base) {
    const unsigned char *start = (const unsigned char *)(bytes.at ? bytes.at : "");
    return (struct pk_cursor){.start = start, .at = start, .end = start + bytes.length, .base = base, .word_bytes = 8};
}

static inline bool pk_cursor_ok(const struct pk_cursor *cur) {
    return !cur->failed;
}

static inline size_t pk_cursor_left(const struct pk_cursor *cur) {
    return (size_t)(cur->end - cur->at);
}

static inline size_t pk_cursor_used(const struct pk_cursor *cur) {
    return (size_t)(cur->at - cur->start);
}

static inline uint64_t pk_cursor_offset(const struct pk_cursor *cur) {
    return cur->base + pk_cursor_used(cur);
}

static inline void pk_cursor_fail(struct pk_cursor *cur) {
    cur->failed = true;
    cur->end = cur->at;
}

/* The next `length` bytes, or an empty slice. */
static inline struct pk_text pk_cursor_bytes(struct pk_cursor *cur, uint64_t length) {
    if (length > pk_cursor_left(cur)) {
        pk_cursor_fail(cur);
        length = 0;
    }
    cur->at += length;
    return (struct pk_text){(const char *)cur->at - length, length};
}

/* A cursor over the next `length` bytes, for a nested record. */
static inline struct pk_cursor pk_cursor_sub(struct pk_cursor *cur, uint64_t length) {
    const unsigned char *first = cur->at;
    pk_cursor_bytes(cur, length);
    return (struct pk_cursor){cur->start, first, cur->at, cur->base, cur->failed, cur->big_endian, cur->word_bytes};
}

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t pk_cursor_uint(struct pk_cursor *cur, size_t width) {
    struct pk_text bytes = pk_cursor_bytes(cur, width);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.length; i++)
        value = value << 8 | (unsigned char)bytes.at[cur->big_endian ? i : width - 1 - i];
    return value;
}

static inline uint8_t pk_cursor_u8(struct pk_cursor *cur) {
    return (uint8_t)pk_cursor_uint(cur, 1);
}

static inline uint16_t pk_cursor_u16(struct pk_cursor *cur) {
    return (uint16_t)pk_cursor_uint(cur, 2);
}

static inline uint32_t pk_cursor_u32(struct pk_cursor *cur) {
    return (uint32_t)pk_cursor_uint(cur, 4);
}

static inline uint64_t pk_cursor_u64(struct pk_cursor *cur) {
    return pk_cursor_uint(cur, 8);
}

static inline uint64_t pk_cursor_word(struct pk_cursor *cur) {
    return pk_cursor_uint(cur, cur->word_bytes);
}

static inline double pk_cursor_f64(struct pk_cursor *cur) {
    uint64_t bits = pk_cursor_u64(cur);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Unsigned LEB128. */
static inline uint64_t pk_cursor_varint(struct pk_cursor *cur) {
    uint64_t value = 0;
    const unsigned char *at = cur->at;
    for (unsigned shift = 0; shift < 64 && at < cur->end; shift += 7) {
        unsigned char byte = *at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            cur->at = at;
            return value;
        }
    }
    pk_cursor_fail(cur);
    return 0;
}

/* Reads varints up to the end, or to one that is cut off or longer than four bytes, and returns their number.
 * `values` has room for one for each byte that is left. */
size_t pk_cursor_short_varints(struct pk_cursor *cur, uint32_t *values);

static inline int64_t pk_cursor_zigzag(struct pk_cursor *cur) {
    uint64_t value = pk_cursor_varint(cur);
    return (int64_t)(value >> 1 ^ -(value & 1));
}

/* Text up to a NUL, which is consumed too. */
static inline struct pk_text pk_cursor_string(struct pk_cursor *cur) {
    size_t length = strnlen((const char *)cur->at, pk_cursor_left(cur));
    struct pk_text text = pk_cursor_bytes(cur, length + 1);
    text.length -= text.length > 0;
    return text;
}

#endif
