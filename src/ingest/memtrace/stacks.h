/* memtrace's compressed locations and backtraces. Both depend on all that came before them in the same domain.
 * After a read, check the cursor before using the result. */
#ifndef PK_INGEST_MEMTRACE_STACKS_H
#define PK_INGEST_MEMTRACE_STACKS_H

#include "base/containers/map.h"
#include "base/io/cursor.h"
#include "model/run.h"

/* The locations of a whole trace. Set `run` and zero the rest. */
struct pk_memtrace_locations {
    struct pk_run *run;
    struct pk_map starts;       /* from a code to one more than an index of `frames` */
    PK_VEC(pk_frame_id) frames; /* of each location, outermost first, and then 0 */
    bool undefined;             /* whether a backtrace used a code that had no location */
};

void pk_memtrace_locations_fini(struct pk_memtrace_locations *locations);

/* The decoder of one domain. */
struct pk_memtrace_decoder;

PK_MUST_USE bool pk_memtrace_decoder_new(struct pk_memtrace_decoder **out, struct pk_error *err);
void pk_memtrace_decoder_free(struct pk_memtrace_decoder *decoder);

/* Reads a packet header's check of the backtrace cache. False if the decoder disagrees with it. */
bool pk_memtrace_check_cache(const struct pk_memtrace_decoder *decoder, struct pk_cursor *cur);
PK_MUST_USE bool pk_memtrace_read_location(struct pk_memtrace_decoder *decoder, struct pk_memtrace_locations *locations,
                                           struct pk_cursor *cur, struct pk_error *err);
/* Reads `codewords`, which extend the first `shared` entries of the previous backtrace. */
PK_MUST_USE bool pk_memtrace_read_backtrace(struct pk_memtrace_decoder *decoder,
                                            struct pk_memtrace_locations *locations, struct pk_cursor *cur,
                                            uint64_t shared, uint32_t codewords, pk_stack_id *stack,
                                            struct pk_error *err);

#endif
