/* The records of a perf.data in the order of the file, with those that `perf record -z` compressed in their place. */
#ifndef PK_INGEST_PERF_DATA_RECORDS_H
#define PK_INGEST_PERF_DATA_RECORDS_H

#include "base/io/cursor.h"
#include "base/io/input.h"

#include <zstd.h>

struct pk_perf_record {
    uint32_t type; /* 0 at the end */
    uint16_t flags;
    uint64_t offset; /* in the file; of the compressed record, for one that was inside it */
    struct pk_text fields;
};

struct pk_perf_buffer {
    char *bytes;
    size_t start, end;
};

/* Set the first line and zero the rest. */
struct pk_perf_records {
    int fd;
    uint64_t offset, end;
    struct pk_progress progress;

    bool is_cut; /* the last record stops short */
    struct pk_perf_buffer plain, unpacked;
    ZSTD_DStream *zstd;
    ZSTD_inBuffer packed;
    bool is_unpacking;
    uint64_t packed_offset, unpacked_bytes;
};

/* The record is valid until the next call. */
PK_MUST_USE bool pk_perf_next_record(struct pk_perf_records *records, struct pk_perf_record *record,
                                     struct pk_error *err);
void pk_perf_records_fini(struct pk_perf_records *records);

#endif
