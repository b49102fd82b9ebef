/* The lines that `perf script` prints. Any field may be missing, as -F chooses. Results are slices of the line. */
#ifndef PK_INGEST_PERF_LINE_H
#define PK_INGEST_PERF_LINE_H

#include "base/text.h"

/* "COMM PID/TID [CPU] MISC SECONDS: PERIOD EVENT: ... FRAME", which opens a record. */
struct pk_perf_header {
    struct pk_text task; /* all that says which thread it is: see pk_perf_parse_task */
    bool has_time, has_period;
    int64_t time_ns;
    uint64_t period;       /* 1 if it has none */
    struct pk_text event;  /* without its colon */
    struct pk_text tail;   /* the rest: see pk_perf_find_frame */
    struct pk_text notice; /* from "PERF_RECORD_" on, if this is not a sample */
};

struct pk_perf_task {
    struct pk_text name, pid, tid;
};

/* "ADDRESS SYMBOL+0xOFFSET (MODULE)" */
struct pk_perf_frame {
    uint64_t address;
    struct pk_text symbol, module; /* empty if they were not printed */
    bool inlined;
};

/* "  FILE:LINE (inlined)", which -F +srcline prints after a frame. */
struct pk_perf_source {
    struct pk_text file; /* empty if perf did not find it */
    uint32_t line;
    bool inlined;
};

/* Any text reads as a header, if only as the name of a thread. */
void pk_perf_parse_header(struct pk_text line, struct pk_perf_header *header);
/* The frame in the tail of a header, which is the only one of a record without a call graph. Empty if it has none. */
struct pk_text pk_perf_find_frame(struct pk_text tail);
struct pk_perf_task pk_perf_parse_task(const struct pk_perf_header *header);
bool pk_perf_parse_frame(struct pk_text line, struct pk_perf_frame *frame);
/* False if the line has none of the forms that perf gives a source line. */
bool pk_perf_parse_source(struct pk_text line, struct pk_perf_source *source);

#endif
