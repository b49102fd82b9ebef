#include "base/io/out.h"

#include <endian.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { BUFFER_BYTES = 64 * 1024 };

static void drain(struct pk_out *out) {
    for (size_t done = 0; done < out->bytes.count && !out->failure;) {
        ssize_t count = write(out->fd, out->bytes.items + done, out->bytes.count - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            out->failure = errno;
    }
    out->bytes.count = 0;
}

bool pk_out_flush(struct pk_out *out, struct pk_error *err) {
    if (out->to_fd)
        drain(out);
    if (out->failure == ENOMEM)
        return pk_fail_memory(err);
    errno = out->failure;
    return !out->failure || pk_fail_errno(err, "cannot write");
}

void pk_out_fini(struct pk_out *out) {
    pk_vec_free(&out->bytes);
}

void pk_out_fail_memory(struct pk_out *out) {
    if (!out->failure)
        out->failure = ENOMEM;
}

void pk_out_absorb(struct pk_out *out, struct pk_out *scratch) {
    if (scratch->failure)
        pk_out_fail_memory(out);
    pk_out_fini(scratch);
}

char *pk_out_room(struct pk_out *out, size_t length) {
    if (length >= out->bytes.capacity - out->bytes.count) {
        if (out->to_fd)
            drain(out);
        size_t wanted = out->to_fd && length < BUFFER_BYTES ? BUFFER_BYTES : out->bytes.count + length + 1;
        struct pk_error ignored;
        if (!out->failure && !pk_vec_reserve(&out->bytes, wanted, &ignored))
            out->failure = ENOMEM;
    }
    return out->failure ? NULL : out->bytes.items + out->bytes.count;
}

void pk_out_printf(struct pk_out *out, const char *format, ...) {
    size_t size = 256;
    for (char *room; (room = pk_out_room(out, size));) {
        va_list args;
        va_start(args, format);
        int length = vsnprintf(room, size, format, args);
        va_end(args);
        if (length < 0) {
            out->failure = errno;
        } else if ((size_t)length < size) {
            out->bytes.count += (size_t)length;
            return;
        }
        size = (size_t)length + 1;
    }
}

void pk_out_repeat(struct pk_out *out, char c, size_t count) {
    char *room = pk_out_room(out, count);
    if (room) {
        memset(room, c, count);
        out->bytes.count += count;
    }
}

/* The digits of a number below 10^8, one to a byte, the first in the lowest. Each step splits every group in two. */
static inline uint64_t eight_digits(uint64_t value) {
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = pairs * 103 >> 10 & 0x000f000f000f000f;
    return tens | (pairs - tens * 10) << 8;
}

static size_t put_digits(char *at, uint64_t digits, size_t skipped) {
    uint64_t text = htole64((digits | 0x3030303030303030) >> 8 * skipped);
    memcpy(at, &text, sizeof text);
    return sizeof text - skipped;
}

/* Saving a run writes millions of these, and a loop over the digits mispredicts on each. */
static inline size_t put_uint(char *at, uint64_t value) {
    const uint64_t group = 100000000;
    uint64_t lower[2];
    size_t count = 0;
    for (; value >= group; value /= group)
        lower[count++] = value % group;
    uint64_t digits = eight_digits(value);
    size_t length = put_digits(at, digits, (size_t)__builtin_ctzll(digits | (uint64_t)1 << 56) / 8);
    while (count)
        length += put_digits(at + length, eight_digits(lower[--count]), 0);
    return length;
}

void pk_out_uint(struct pk_out *out, uint64_t value) {
    char *room = pk_out_room(out, 32);
    if (room)
        out->bytes.count += put_uint(room, value);
}

void pk_out_list(struct pk_out *out, const uint32_t *values, size_t count) {
    enum { LONGEST = sizeof "4294967295," - 1 };
    char *room = count ? pk_out_room(out, count * LONGEST) : NULL, *at = room;
    if (!room)
        return;
    for (size_t i = 0; i < count; i++) {
        at += put_uint(at, values[i]);
        *at++ = ',';
    }
    out->bytes.count += (size_t)(at - room) - 1;
}

void pk_out_int(struct pk_out *out, int64_t value) {
    if (value < 0)
        pk_out_char(out, '-');
    pk_out_uint(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void pk_out_varint(struct pk_out *out, uint64_t value) {
    enum { LONGEST = 10 };
    if (out->bytes.capacity - out->bytes.count <= LONGEST && !pk_out_room(out, LONGEST))
        return;
    char *start = out->bytes.items, *at = start + out->bytes.count;
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    out->bytes.count = (size_t)(at - start);
}

void pk_out_zigzag(struct pk_out *out, int64_t value) {
    pk_out_varint(out, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

void pk_out_f64(struct pk_out *out, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    unsigned char bytes[8];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (unsigned char)(bits >> 8 * i);
    pk_out_bytes(out, bytes, sizeof bytes);
}

struct pk_text pk_out_text(struct pk_out *out) {
    char *end = pk_out_room(out, 1);
    if (!end)
        return pk_text_of("");
    *end = '\0';
    return (struct pk_text){out->bytes.items, out->bytes.count};
}
