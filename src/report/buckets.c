#include "report/buckets.h"

#include <inttypes.h>
#include <stdio.h>

struct round_time {
    int64_t count;
    const char *unit;
};

static struct round_time in_largest_unit(int64_t ns) {
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    size_t unit = 0;
    for (; unit < 3 && ns >= 1000; unit++)
        ns /= 1000;
    return (struct round_time){ns, units[unit]};
}

struct pk_time_range pk_lifetime_bucket(int64_t ns) {
    struct pk_time_range bucket = {.high = 1000, .name = "< 1 µs"};
    while (ns >= bucket.high && bucket.high <= INT64_MAX / 10) {
        bucket.low = bucket.high;
        bucket.high *= 10;
    }
    struct round_time low = in_largest_unit(bucket.low), high = in_largest_unit(bucket.high);
    if (bucket.low)
        snprintf(bucket.name, sizeof bucket.name, "%" PRId64 " %s to %" PRId64 " %s", low.count, low.unit, high.count,
                 high.unit);
    return bucket;
}
