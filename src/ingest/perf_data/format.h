/* The numbers that perf adds to those of <linux/perf_event.h>. Linux describes them in perf.data-file-format.txt. */
#ifndef PK_INGEST_PERF_DATA_FORMAT_H
#define PK_INGEST_PERF_DATA_FORMAT_H

#include <linux/perf_event.h>

enum {
    PERF_OWN_RECORDS = 64,
    PERF_OWN_ATTR = 64,
    PERF_OWN_TRACING_DATA = 66,
    PERF_OWN_BUILD_ID = 67,
    PERF_OWN_FINISHED_ROUND = 68,
    PERF_OWN_AUXTRACE_INFO = 70,
    PERF_OWN_AUXTRACE = 71,
    PERF_OWN_FEATURE = 80,
    PERF_OWN_COMPRESSED = 81,
    PERF_OWN_COMPRESSED_PADDED = 83,
};

enum {
    PERF_FEATURE_BUILD_ID = 2,
    PERF_FEATURE_ARCH = 6,
    PERF_FEATURE_CMDLINE = 11,
    PERF_FEATURE_EVENT_DESC = 12,
    PERF_FEATURE_AUXTRACE = 18,
    PERF_FEATURE_DIR_FORMAT = 24,
    PERF_FEATURES = 256,
};

enum { PERF_PIPE_HEADER_BYTES = 16, PERF_FILE_HEADER_BYTES = 104, PERF_RECORD_HEADER_BYTES = 8 };

#define PERF_KERNEL_PATH "[kernel.kallsyms]"

#endif
