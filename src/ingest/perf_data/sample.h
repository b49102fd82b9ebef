/* The fields of a kernel's record, whose layout depends on its event. perf_event_open(2) describes them. */
#ifndef PK_INGEST_PERF_DATA_SAMPLE_H
#define PK_INGEST_PERF_DATA_SAMPLE_H

#include "ingest/perf_data/header.h"
#include "ingest/perf_data/records.h"
#include "unwind/remote/walk.h"

/* Its texts lie in the record. */
struct pk_perf_sample {
    uint32_t attr; /* an index of the header's */
    uint16_t mode; /* PERF_RECORD_MISC_USER and the like */
    bool has_ip, has_task, has_registers;
    uint32_t pid, tid;
    uint64_t ip, time, period;
    struct pk_text counters; /* if it carries the values of counters: each has `counter_bytes` */
    size_t counter_bytes, id_at;
    struct pk_text chain; /* 64-bit addresses, innermost first */
    struct pk_registers registers;
    struct pk_text stack; /* a copy, from the stack pointer up */
};

PK_MUST_USE bool pk_perf_sample_read(const struct pk_perf_data_header *header, const struct pk_perf_record *record,
                                     struct pk_perf_sample *sample, struct pk_error *err);
/* Of a sample or any other record of the kernel; 0 if it has none. */
uint64_t pk_perf_record_time(const struct pk_perf_data_header *header, const struct pk_perf_record *record);

static inline uint64_t pk_perf_word(struct pk_text bytes, size_t at) {
    uint64_t word;
    memcpy(&word, bytes.at + at, sizeof word);
    return word;
}

#endif
