/* Turns perf's events into measures and its samples into ticks, for its text and for perf.data alike. */
#ifndef PK_INGEST_PERF_TALLY_H
#define PK_INGEST_PERF_TALLY_H

#include "model/events/events.h"

struct pk_perf_event {
    bool seen, weighed; /* without a period, most events can only be counted in `samples` */
    uint32_t measure;
};

struct pk_perf_tally {
    struct pk_run *run;
    struct pk_events *ticks; /* NULL if the file has no times */
    uint32_t samples;
    struct pk_perf_event first;
    size_t event_count;
};

PK_MUST_USE bool pk_perf_tally_open(struct pk_perf_tally *tally, struct pk_run *run, struct pk_error *err);
/* Call it before the first sample, if samples have times. */
PK_MUST_USE bool pk_perf_tally_keep_times(struct pk_perf_tally *tally, struct pk_error *err);
/* Call it once for each event, with its name as perf spells it, which may be empty. */
PK_MUST_USE bool pk_perf_tally_event(struct pk_perf_tally *tally, struct pk_text name, bool has_period,
                                     struct pk_perf_event *event, struct pk_error *err);
/* Any of the texts may be empty. */
PK_MUST_USE bool pk_perf_tally_labels(struct pk_perf_tally *tally, struct pk_text thread, struct pk_text pid,
                                      struct pk_text tid, struct pk_text event, pk_labels_id *labels,
                                      struct pk_error *err);
PK_MUST_USE bool pk_perf_tally_add(struct pk_perf_tally *tally, struct pk_perf_event event, int64_t time_ns,
                                   uint64_t period, pk_stack_id stack, pk_labels_id labels, struct pk_error *err);
/* `lost` is the number of records that perf says it has lost. */
PK_MUST_USE bool pk_perf_tally_finish(struct pk_perf_tally *tally, pk_weight lost, struct pk_error *err);
void pk_perf_tally_fini(struct pk_perf_tally *tally);

#endif
