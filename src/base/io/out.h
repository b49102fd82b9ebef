/* Buffered output to a descriptor or to memory. Failure is sticky: write freely, then ask pk_out_flush once.
 * A zeroed pk_out collects in memory. Not thread-safe. */
#ifndef PK_BASE_IO_OUT_H
#define PK_BASE_IO_OUT_H

#include "base/containers/vec.h"
#include "base/text.h"

struct pk_out {
    PK_VEC(char) bytes; /* all that was written to memory, or what a descriptor has yet to get */
    bool to_fd;
    int fd;
    int failure; /* the first errno, or 0 */
};

/* The caller keeps and closes `fd`. */
static inline struct pk_out pk_out_to_fd(int fd) {
    return (struct pk_out){.to_fd = true, .fd = fd};
}

/* Hands the buffer to the descriptor, if any, and reports the first failure of any write so far. */
PK_MUST_USE bool pk_out_flush(struct pk_out *out, struct pk_error *err);
/* Releases the buffer without flushing it. */
void pk_out_fini(struct pk_out *out);
/* Makes the output fail for lack of memory. */
void pk_out_fail_memory(struct pk_out *out);
/* Releases a memory output that helped to write `out`, which takes over its failure, if any. */
void pk_out_absorb(struct pk_out *out, struct pk_out *scratch);

/* Room for `length` more bytes, or NULL after a failure. Add the number written to `out->bytes.count`. */
char *pk_out_room(struct pk_out *out, size_t length);
void pk_out_printf(struct pk_out *out, const char *format, ...) PK_PRINTF(2, 3);
void pk_out_repeat(struct pk_out *out, char c, size_t count);
void pk_out_uint(struct pk_out *out, uint64_t value);
void pk_out_int(struct pk_out *out, int64_t value);
/* With commas between them. */
void pk_out_list(struct pk_out *out, const uint32_t *values, size_t count);
/* The binary forms that pk_cursor reads. */
void pk_out_varint(struct pk_out *out, uint64_t value);
void pk_out_zigzag(struct pk_out *out, int64_t value);
void pk_out_f64(struct pk_out *out, double value);

static inline void pk_out_bytes(struct pk_out *out, const void *bytes, size_t length) {
    if (length && (length < out->bytes.capacity - out->bytes.count || pk_out_room(out, length))) {
        memcpy(out->bytes.items + out->bytes.count, bytes, length);
        out->bytes.count += length;
    }
}

static inline void pk_out_char(struct pk_out *out, char c) {
    if (out->bytes.count < out->bytes.capacity)
        out->bytes.items[out->bytes.count++] = c;
    else
        pk_out_bytes(out, &c, 1);
}

/* Unescaped. For a name from a profile, see base/escape.h. */
static inline void pk_out_string(struct pk_out *out, const char *string) {
    pk_out_bytes(out, string, strlen(string));
}

/* What a memory output holds, with a NUL after it; empty after a failure. Valid until the next write. */
struct pk_text pk_out_text(struct pk_out *out);

static inline void pk_out_clear(struct pk_out *out) {
    out->bytes.count = 0;
}

#endif
