/* The container of a .pkp file: its header, and the records of each stream. docs/pkp-format.md specifies it.
 * The file may still be growing; the reader sees it as it was when it was opened. */
#ifndef PK_INGEST_PKP_READER_H
#define PK_INGEST_PKP_READER_H

#include "base/containers/vec.h"
#include "base/io/cursor.h"
#include "base/io/input.h"
#include "sampler/format.h"

struct pkp_span {
    uint64_t offset; /* of a chunk's first record */
    uint32_t bytes, stream, image;
    bool cut; /* by the end of the file */
};

struct pkp_reader {
    struct pkp_header header;
    PK_VEC(struct pkp_span) spans;                /* by stream, then in order */
    bool cut;                                     /* the file ends inside a chunk */
    struct pkp_absentee absentees[PKP_ABSENTEES]; /* with causes that are known, and names that end */
    size_t absentee_count;
    int fd;
    bool owns_fd;
};

/* `reader` must start zeroed, and is to be closed after a failure too. */
PK_MUST_USE bool pkp_reader_open(struct pkp_reader *reader, struct pk_input *input, struct pk_error *err);
void pkp_reader_close(struct pkp_reader *reader);

/* A place in one stream. Set the two indexes and zero the rest. It holds a buffer until it reaches the end. */
struct pkp_position {
    size_t next_span, end_span;
    PK_VEC(char) buffer;
    struct pk_cursor rest;

    /* The present record. `kind` is 0 at the end. */
    uint8_t kind;
    uint64_t offset;
    int64_t time_ns;
    struct pk_cursor fields;
};

PK_MUST_USE bool pkp_position_next_slowly(const struct pkp_reader *reader, struct pkp_position *position,
                                          struct pk_error *err);

/* Most records are short and come within 16 µs of the last. Whether that takes one byte or two cannot be predicted. */
PK_MUST_USE static inline bool pkp_position_next(const struct pkp_reader *reader, struct pkp_position *position,
                                                 struct pk_error *err) {
    enum { SHORT = 0x80 };
    struct pk_cursor *rest = &position->rest;
    const unsigned char *at = rest->at;
    if (pk_cursor_left(rest) < 2 + SHORT || !at[0] || at[1] < 2 || at[1] >= SHORT || at[2] & at[3] & SHORT ||
        position->time_ns > INT64_MAX / 2)
        return pkp_position_next_slowly(reader, position, err);
    unsigned goes_on = at[2] / SHORT;
    position->offset = pk_cursor_offset(rest);
    position->kind = at[0];
    position->time_ns += at[2] % SHORT + goes_on * at[3] * SHORT;
    position->fields = (struct pk_cursor){rest->start, at + 3 + goes_on, at + 2 + at[1], rest->base, .word_bytes = 8};
    rest->at = position->fields.end;
    return true;
}

void pkp_position_fini(struct pkp_position *position);

static inline struct pk_text pkp_text(struct pk_cursor *fields) {
    return pk_cursor_bytes(fields, pk_cursor_varint(fields));
}

/* Fails if the present record was shorter than the fields read from it. */
PK_MUST_USE static inline bool pkp_position_check(const struct pkp_position *position, struct pk_error *err) {
    return pk_cursor_ok(&position->fields) || pk_fail(err, PK_E_FORMAT, "a record is too short for its kind");
}

#endif
