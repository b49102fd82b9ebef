#include "ingest/perf_data/records.h"

#include "base/containers/vec.h"
#include "base/io/file.h"
#include "base/limits.h"
#include "ingest/perf_data/format.h"

#include <inttypes.h>

/* Copies of one stack, padded with zeros, compress far better than any text. */
enum { BUFFER_BYTES = 1 << 18, MAX_EXPANSION = 10 * PK_MAX_EXPANSION };

/* Leaves the record's type 0 if the buffer does not hold all of one. */
static bool take(struct pk_perf_buffer *buffer, uint64_t offset, struct pk_perf_record *record, struct pk_error *err) {
    struct perf_event_header header;
    *record = (struct pk_perf_record){.offset = offset};
    if (buffer->end - buffer->start < sizeof header)
        return true;
    memcpy(&header, buffer->bytes + buffer->start, sizeof header);
    if (header.size < sizeof header || !header.type)
        return pk_fail(err, PK_E_FORMAT, "byte %" PRIu64 ": no record has the type %" PRIu32 " and the size %u", offset,
                       header.type, header.size);
    if (buffer->end - buffer->start < header.size)
        return true;
    *record = (struct pk_perf_record){
        header.type, header.misc, offset, {buffer->bytes + buffer->start + sizeof header, header.size - sizeof header}};
    buffer->start += header.size;
    return true;
}

static bool make_room(struct pk_perf_buffer *buffer, struct pk_error *err) {
    if (!buffer->bytes && !pk_array_new(buffer->bytes, BUFFER_BYTES, err))
        return false;
    memmove(buffer->bytes, buffer->bytes + buffer->start, buffer->end - buffer->start);
    buffer->end -= buffer->start;
    buffer->start = 0;
    return true;
}

static bool refill(struct pk_perf_records *records, struct pk_error *err) {
    struct pk_perf_buffer *plain = &records->plain;
    if (!make_room(plain, err))
        return false;
    uint64_t from = records->offset + plain->end, left = records->end - from;
    size_t bytes = left < BUFFER_BYTES - plain->end ? left : BUFFER_BYTES - plain->end;
    if (!pk_file_read_at(records->fd, plain->bytes + plain->end, bytes, from, err))
        return false;
    plain->end += bytes;
    if (records->progress.update)
        records->progress.update(records->progress.context, from + bytes, records->end);
    return true;
}

/* Two kinds of record are followed by bytes that their size does not count. */
static void skip_payload(struct pk_perf_records *records, const struct pk_perf_record *record) {
    struct pk_cursor fields = pk_cursor_over(record->fields, 0);
    uint64_t bytes = pk_cursor_uint(&fields, record->type == PERF_OWN_AUXTRACE ? 8 : 4);
    records->is_cut = bytes > records->end - records->offset;
    records->offset = records->is_cut ? records->end : records->offset + bytes;
    if (bytes < records->plain.end - records->plain.start)
        records->plain.start += bytes;
    else
        records->plain.start = records->plain.end;
}

static bool next_plain(struct pk_perf_records *records, struct pk_perf_record *record, struct pk_error *err) {
    if (!take(&records->plain, records->offset, record, err) ||
        (!record->type && !(refill(records, err) && take(&records->plain, records->offset, record, err))))
        return false;
    if (record->type)
        records->offset += PERF_RECORD_HEADER_BYTES + record->fields.length;
    else
        records->is_cut |= records->offset < records->end || records->unpacked.start < records->unpacked.end;
    if (record->type == PERF_OWN_TRACING_DATA || record->type == PERF_OWN_AUXTRACE)
        skip_payload(records, record);
    return true;
}

static bool start_unpacking(struct pk_perf_records *records, const struct pk_perf_record *record,
                            struct pk_error *err) {
    struct pk_cursor fields = pk_cursor_over(record->fields, 0);
    struct pk_text bytes =
        pk_cursor_bytes(&fields, record->type == PERF_OWN_COMPRESSED ? record->fields.length : pk_cursor_u64(&fields));
    if (!pk_cursor_ok(&fields))
        return pk_fail(err, PK_E_FORMAT, "byte %" PRIu64 ": a compressed record stops short", record->offset);
    records->packed = (ZSTD_inBuffer){bytes.at, bytes.length, 0};
    records->packed_offset = record->offset;
    records->is_unpacking = true;
    return records->zstd || (records->zstd = ZSTD_createDStream()) || pk_fail_memory(err);
}

/* The compressed records are pieces of one stream, and a record in it may lie across two of them. */
static bool unpack(struct pk_perf_records *records, struct pk_error *err) {
    struct pk_perf_buffer *unpacked = &records->unpacked;
    if (!make_room(unpacked, err))
        return false;
    ZSTD_outBuffer out = {unpacked->bytes, BUFFER_BYTES, unpacked->end};
    size_t result = ZSTD_decompressStream(records->zstd, &out, &records->packed);
    if (ZSTD_isError(result))
        return pk_fail(err, PK_E_FORMAT, "byte %" PRIu64 ": a compressed record is damaged (%s)",
                       records->packed_offset, ZSTD_getErrorName(result));
    records->unpacked_bytes += out.pos - unpacked->end;
    unpacked->end = out.pos;
    records->is_unpacking = records->packed.pos < records->packed.size || out.pos == out.size;
    return records->unpacked_bytes <= PK_FREE_EXPANSION + records->offset * MAX_EXPANSION ||
           pk_fail(err, PK_E_LIMIT, "byte %" PRIu64 ": the records expand more than %d times, which is the limit",
                   records->packed_offset, MAX_EXPANSION);
}

bool pk_perf_next_record(struct pk_perf_records *records, struct pk_perf_record *record, struct pk_error *err) {
    while (take(&records->unpacked, records->packed_offset, record, err)) {
        if (record->type)
            return true;
        if (records->is_unpacking) {
            if (!unpack(records, err))
                return false;
            continue;
        }
        if (!next_plain(records, record, err))
            return false;
        if (record->type != PERF_OWN_COMPRESSED && record->type != PERF_OWN_COMPRESSED_PADDED)
            return true;
        if (!start_unpacking(records, record, err))
            return false;
    }
    return false;
}

void pk_perf_records_fini(struct pk_perf_records *records) {
    free(records->plain.bytes);
    free(records->unpacked.bytes);
    ZSTD_freeDStream(records->zstd);
}
