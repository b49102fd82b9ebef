/* The Firefox Profiler's processed format, as the file has it. A table is an object of columns of equal length. The
 * tables of frames belong to each thread or, from version 60, to all. Any part may come last, so all are kept.
 * Gecko's tables are rows under a schema, and are turned into columns as each ends. */
#ifndef PK_INGEST_FIREFOX_TABLES_H
#define PK_INGEST_FIREFOX_TABLES_H

#include "ingest/kit/json_walk.h"
#include "model/run.h"

/* clang-format off */
enum pk_firefox_column {
    PK_FX_SAMPLE_STACK, PK_FX_SAMPLE_TIME, PK_FX_SAMPLE_DELTA, PK_FX_SAMPLE_WEIGHT, PK_FX_SAMPLE_CPU,
    PK_FX_STACK_FRAME, PK_FX_STACK_PREFIX, PK_FX_STACK_OFFSET,
    PK_FX_FRAME_FUNCTION, PK_FX_FRAME_ADDRESS, PK_FX_FRAME_LINE, PK_FX_FRAME_DEPTH, PK_FX_FRAME_LIBRARY,
    PK_FX_FUNCTION_NAME, PK_FX_FUNCTION_RESOURCE, PK_FX_FUNCTION_FILE, PK_FX_FUNCTION_SOURCE, PK_FX_FUNCTION_LINE,
    PK_FX_FUNCTION_IS_JS, PK_FX_RESOURCE_LIBRARY, PK_FX_SOURCE_FILE,
    PK_FX_STRING, /* ids in the file's `strings` */
    PK_FX_RAW_LOCATION, PK_FX_RAW_LINE, /* of Gecko's frames */
    PK_FX_COLUMNS
};
/* clang-format on */

/* Null is this. Times, weights and CPU deltas are in millionths, which makes times nanoseconds. */
#define PK_FX_NULL INT64_MIN
enum { PK_FX_ONE = 1000000 };

/* A thread, or what threads share. */
struct pk_firefox_tables {
    PK_VEC(int64_t) columns[PK_FX_COLUMNS];
    pk_string_id name, tid, process, pid, weight_type;
    uint32_t process_index;
};

struct pk_firefox_library {
    pk_string_id path, build_id;
    uint32_t process; /* this and the rest are Gecko's */
    uint64_t start, end, offset;
};

/* Only Gecko's files have more than one, each inside its parent. */
struct pk_firefox_process {
    pk_weight start_ms;
    uint32_t parent;
};

/* The table of Gecko's that is being read. */
struct pk_firefox_rows {
    PK_VEC(pk_weight) cells;
    PK_VEC(size_t) ends;
    uint32_t places[PK_FX_COLUMNS]; /* in a row, plus 1 */
};

struct pk_firefox_file {
    struct pk_run *run;
    int64_t version, interval_ns;
    pk_string_id cpu_unit;
    struct pk_strtab strings; /* most are those of markers, so they stay out of the run */
    struct pk_firefox_tables shared;
    PK_VEC(struct pk_firefox_tables) threads;
    PK_VEC(struct pk_firefox_library) libraries;
    PK_VEC(struct pk_firefox_process) processes;
    uint32_t process; /* being read */
    struct pk_firefox_rows rows;
    bool in_threads, is_raw;
    size_t cells;
};

/* Its context is a pk_firefox_file, with `run` set and the rest zeroed. */
extern const struct pk_json_format pk_firefox_format;
void pk_firefox_file_fini(struct pk_firefox_file *file);

/* PK_FX_NULL also for a row that the column lacks. */
static inline int64_t pk_firefox_cell(const struct pk_firefox_tables *tables, enum pk_firefox_column column,
                                      int64_t row) {
    return (uint64_t)row < tables->columns[column].count ? tables->columns[column].items[row] : PK_FX_NULL;
}

#endif
