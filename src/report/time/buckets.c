#include "report/time/buckets.h"

#include <stdio.h>

struct round_time {
    int count;
    const char *unit;
};

static struct round_time in_largest_unit(int64_t ns) {
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    size_t unit = 0;
    for (; unit < 3 && ns >= 1000; unit++)
        ns /= 1000;
    return (struct round_time){(int)ns, units[unit]};
}

struct pk_amount pk_lifetime_bucket_name(int64_t ns) {
    int64_t least = 0, limit = 1000;
    for (; ns >= limit && limit <= INT64_MAX / 10; limit *= 10)
        least = limit;
    struct round_time low = in_largest_unit(least), high = in_largest_unit(limit);
    struct pk_amount name = {"< 1 µs"};
    if (least)
        snprintf(name.text, sizeof name.text, "%d %s to %d %s", low.count, low.unit, high.count, high.unit);
    return name;
}
