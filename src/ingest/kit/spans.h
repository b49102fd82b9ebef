/* Stretches of time on one stack. Each is cut into ticks, so that a window or a timeline can divide it. */
#ifndef PK_INGEST_KIT_SPANS_H
#define PK_INGEST_KIT_SPANS_H

#include "model/events/events.h"

struct pk_span {
    pk_weight weight; /* its length in ns */
    int64_t time_ns;
    pk_stack_id stack;
    pk_labels_id labels;
    uint32_t measure;
};

/* Where to cut spans that have this length in all. A power of ten, so that a round window falls between slices. */
int64_t pk_span_slice_ns(pk_weight total);
PK_MUST_USE bool pk_span_add(struct pk_events *events, struct pk_span span, int64_t slice_ns, struct pk_error *err);

/* For a format that counts time in another unit. Fails beyond 146 years, so that a sum or a difference of two fits. */
PK_MUST_USE bool pk_time_to_ns(pk_weight time, int64_t unit_ns, int64_t *time_ns, struct pk_error *err);

#endif
