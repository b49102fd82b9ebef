#include "ingest/kit/spans.h"

enum { MOST_SLICES = 20000 };

int64_t pk_span_slice_ns(pk_weight total) {
    int64_t slice_ns = 1;
    while (slice_ns < INT64_MAX / 10 && total / MOST_SLICES > pk_weight_of(slice_ns))
        slice_ns *= 10;
    return slice_ns;
}

bool pk_span_add(struct pk_events *events, struct pk_span span, int64_t slice_ns, struct pk_error *err) {
    for (;;) {
        int64_t room_ns = slice_ns - span.time_ns % slice_ns;
        bool last = span.weight <= pk_weight_of(room_ns) || room_ns > INT64_MAX - span.time_ns;
        struct pk_tick tick = {.measure = span.measure, .weight = last ? span.weight : pk_weight_of(room_ns)};
        if (!pk_events_tick(events, span.time_ns, span.stack, span.labels, &tick, 1, err))
            return false;
        if (last)
            return true;
        span.weight -= tick.weight;
        span.time_ns += room_ns;
    }
}

bool pk_time_to_ns(pk_weight time, int64_t unit_ns, int64_t *time_ns, struct pk_error *err) {
    pk_weight scaled;
    if (__builtin_mul_overflow(time, unit_ns, &scaled) || pk_weight_abs(scaled) >= pk_weight_of(INT64_MAX / 2))
        return pk_fail(err, PK_E_LIMIT, "a time in nanoseconds would overflow 64 bits");
    *time_ns = pk_weight_round(scaled);
    return true;
}
