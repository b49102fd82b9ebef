#include "ingest/pkp/reader.h"

#include "base/io/file.h"
#include "base/limits.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MIN_ALIGNMENT = 512 };

static bool read_header(struct pkp_reader *reader, struct pk_error *err) {
    struct pkp_header *header = &reader->header;
    char bytes[sizeof *header] = {0};
    if (pread(reader->fd, bytes, sizeof bytes, 0) < PKP_HEADER_BYTES_1)
        return pk_fail(err, PK_E_FORMAT, "the file is truncated inside its header");
    if (memcmp(bytes, PKP_MAGIC, sizeof header->magic) != 0)
        return pk_fail(err, PK_E_FORMAT, "byte 0: this is not a .pkp file");
    struct pk_cursor in = pk_cursor_over((struct pk_text){bytes, sizeof bytes}, 0);
    pk_cursor_bytes(&in, sizeof header->magic);
    header->version = pk_cursor_u32(&in);
    header->alignment = pk_cursor_u32(&in);
    header->end = pk_cursor_u64(&in);
    header->start_ns = pk_cursor_u64(&in);
    header->start_unix_ns = pk_cursor_u64(&in);
    header->cpu_period_ns = pk_cursor_u64(&in);
    header->wall_period_ns = pk_cursor_u64(&in);
    header->heap_interval = pk_cursor_u64(&in);
    header->duration_ns = pk_cursor_u64(&in);
    header->max_depth = pk_cursor_u32(&in);
    header->control = pk_cursor_u32(&in);
    header->failure = pk_cursor_u32(&in);
    header->images = pk_cursor_u32(&in);
    header->streams = pk_cursor_u32(&in);
    header->command_status = pk_cursor_u32(&in);
    header->lost_events = pk_cursor_u64(&in);
    header->unknown_frees = pk_cursor_u64(&in);
    header->unreported_frees = pk_cursor_u64(&in);
    header->finish_ns = pk_cursor_u64(&in);
    for (size_t at = PKP_HEADER_BYTES_1; header->version > 1 && at < sizeof *header; at += sizeof(uint64_t))
        memcpy((char *)header + at, &(uint64_t){pk_cursor_u64(&in)}, sizeof(uint64_t));
    if (!header->version || header->version > PKP_VERSION)
        return pk_fail(err, PK_E_FORMAT,
                       "byte 8: the file has format version %" PRIu32 ", and this profkit reads up to %d",
                       header->version, PKP_VERSION);
    if (header->alignment < MIN_ALIGNMENT || header->alignment & (header->alignment - 1))
        return pk_fail(err, PK_E_FORMAT, "byte 12: the alignment is not a power of two of at least %d", MIN_ALIGNMENT);
    if ((header->start_unix_ns | header->duration_ns | header->finish_ns | header->heap_interval) > INT64_MAX)
        return pk_fail(err, PK_E_FORMAT, "a time or an interval in the header is out of range");
    return true;
}

static void read_absentees(struct pkp_reader *reader) {
    char bytes[sizeof reader->absentees];
    if (reader->header.version < 2 || reader->header.alignment < sizeof reader->header + sizeof bytes ||
        pread(reader->fd, bytes, sizeof bytes, sizeof reader->header) != sizeof bytes)
        return;
    struct pk_cursor in = pk_cursor_over((struct pk_text){bytes, sizeof bytes}, 0);
    for (size_t i = 0; i < PKP_ABSENTEES; i++) {
        struct pkp_absentee *absentee = &reader->absentees[reader->absentee_count];
        absentee->count = pk_cursor_u32(&in);
        absentee->cause = pk_cursor_u32(&in);
        memcpy(absentee->name, pk_cursor_bytes(&in, sizeof absentee->name).at, sizeof absentee->name - 1);
        reader->absentee_count += absentee->cause && absentee->cause < PKP_ABSENCES;
    }
}

/* Moves `*offset` past a chunk, or past a page whose writer died before it could begin one. */
static bool read_chunk_header(struct pkp_reader *reader, uint64_t *offset, uint64_t file_bytes, struct pk_error *err) {
    char bytes[sizeof(struct pkp_chunk)];
    if (!pk_file_read_at(reader->fd, bytes, sizeof bytes, *offset, err))
        return false;
    struct pk_cursor in = pk_cursor_over((struct pk_text){bytes, sizeof bytes}, *offset);
    uint32_t magic = pk_cursor_u32(&in), size = pk_cursor_u32(&in);
    struct pkp_span span = {.offset = *offset + sizeof bytes};
    span.stream = pk_cursor_u32(&in);
    span.image = pk_cursor_u32(&in);
    span.bytes = pk_cursor_u32(&in);
    /* In a file that is being written, a chunk can be filled between the reading of its first page and its second. */
    if (magic != PKP_CHUNK_MAGIC && (!magic || !reader->header.finish_ns)) {
        *offset += reader->header.alignment;
        return true;
    }
    if (magic != PKP_CHUNK_MAGIC || !size || size % reader->header.alignment || size > PK_MAX_RECORD_BYTES ||
        span.bytes > size - sizeof bytes || !span.stream || span.stream >= PKP_MAX_STREAMS)
        return pk_fail(err, PK_E_FORMAT, "byte %" PRIu64 ": a chunk's header is damaged", *offset);
    if (span.bytes > file_bytes - span.offset) {
        span.bytes = (uint32_t)(file_bytes - span.offset);
        span.cut = reader->cut = true;
    }
    *offset += size;
    return !span.bytes || pk_vec_push(&reader->spans, span, err);
}

static int by_stream(const void *left, const void *right) {
    const struct pkp_span *a = left, *b = right;
    return a->stream != b->stream ? PK_ORDER(a->stream, b->stream) : PK_ORDER(a->offset, b->offset);
}

bool pkp_reader_open(struct pkp_reader *reader, struct pk_input *input, struct pk_error *err) {
    struct stat status;
    reader->fd = pk_input_plain_fd(input);
    /* Streams are read side by side, so a pipe or a compressed file is first copied to a plain one. */
    reader->owns_fd = reader->fd < 0;
    if (reader->owns_fd && !pk_input_copy(input, &reader->fd, err))
        return false;
    /* The header comes before the size: a stream's chunk below its `end` then has only full chunks before it. */
    if (!read_header(reader, err))
        return false;
    read_absentees(reader);
    if (fstat(reader->fd, &status) != 0)
        return pk_fail_errno(err, "cannot read its size");
    uint64_t file_bytes = (uint64_t)status.st_size, offset = reader->header.alignment;
    while (offset < reader->header.end && offset + sizeof(struct pkp_chunk) <= file_bytes)
        if (!read_chunk_header(reader, &offset, file_bytes, err))
            return false;
    reader->cut |= offset < reader->header.end && reader->header.finish_ns && !reader->header.failure;
    pk_vec_sort(&reader->spans, by_stream);
    return true;
}

void pkp_reader_close(struct pkp_reader *reader) {
    pk_vec_free(&reader->spans);
    if (reader->owns_fd && reader->fd >= 0)
        close(reader->fd);
}

static bool load_span(const struct pkp_reader *reader, struct pkp_position *position, struct pk_error *err) {
    const struct pkp_span *span = &reader->spans.items[position->next_span++];
    if (!pk_vec_reserve(&position->buffer, span->bytes, err) ||
        !pk_file_read_at(reader->fd, position->buffer.items, span->bytes, span->offset, err))
        return false;
    position->rest = pk_cursor_over((struct pk_text){position->buffer.items, span->bytes}, span->offset);
    return true;
}

static bool reach_end(struct pkp_position *position) {
    position->kind = 0;
    pkp_position_fini(position);
    return true;
}

bool pkp_position_next_slowly(const struct pkp_reader *reader, struct pkp_position *position, struct pk_error *err) {
    struct pk_cursor *rest = &position->rest;
    if (rest->at == rest->end) {
        if (position->next_span == position->end_span)
            return reach_end(position);
        if (!load_span(reader, position, err))
            return false;
    }
    position->offset = pk_cursor_offset(rest);
    position->kind = pk_cursor_u8(rest);
    position->fields = pk_cursor_sub(rest, pk_cursor_varint(rest));
    if (!pk_cursor_ok(rest) && reader->spans.items[position->next_span - 1].cut)
        return reach_end(position);
    uint64_t step_ns = pk_cursor_varint(&position->fields);
    if (!pk_cursor_ok(&position->fields) || !position->kind ||
        __builtin_add_overflow(position->time_ns, step_ns, &position->time_ns))
        return pk_fail(err, PK_E_FORMAT, "byte %" PRIu64 ": a record is damaged", position->offset);
    return true;
}

void pkp_position_fini(struct pkp_position *position) {
    pk_vec_free(&position->buffer);
    position->rest = (struct pk_cursor){0};
}
