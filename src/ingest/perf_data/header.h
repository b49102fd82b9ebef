/* What a perf.data says of itself: its events, build ids and command. A file has it before and after its records, and
 * a recording that was written to a pipe has it in records of its own. */
#ifndef PK_INGEST_PERF_DATA_HEADER_H
#define PK_INGEST_PERF_DATA_HEADER_H

#include "base/containers/map.h"
#include "base/containers/strtab.h"
#include "base/io/cursor.h"
#include "base/io/out.h"

#include <linux/perf_event.h>

struct pk_perf_attr {
    struct perf_event_attr kernel;
    uint32_t name; /* in `texts`; 0 until the file gives one */
};

/* A zeroed one is empty. */
struct pk_perf_data_header {
    uint64_t records_start, records_end;
    bool is_piped, is_cut;
    const char *undecodable; /* what it holds that only perf can read, or NULL */
    bool is_other_machine;   /* than x86-64 */
    struct pk_out command;
    PK_VEC(struct pk_perf_attr) attrs;
    struct pk_map attr_ids;  /* 1 + an index of `attrs`, by the id that records carry */
    struct pk_map build_ids; /* by path; both are in `texts` */
    struct pk_strtab texts;
};

bool pk_perf_data_sniff(struct pk_text head);
PK_MUST_USE bool pk_perf_data_read_header(struct pk_perf_data_header *header, int fd, struct pk_error *err);
/* Takes what a record of perf's own says. `fields` is what follows its type, flags and size. */
PK_MUST_USE bool pk_perf_data_learn(struct pk_perf_data_header *header, uint32_t type, uint16_t flags,
                                    struct pk_cursor *fields, struct pk_error *err);
/* Names the events that the file has not named, and sets `undecodable` for those that we cannot read. */
PK_MUST_USE bool pk_perf_data_settle(struct pk_perf_data_header *header, struct pk_error *err);
/* In hexadecimal, or empty. */
struct pk_text pk_perf_data_build_id(const struct pk_perf_data_header *header, struct pk_text path);
void pk_perf_data_header_fini(struct pk_perf_data_header *header);

#endif
