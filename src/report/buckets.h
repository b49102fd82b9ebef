/* The ranges that sizes and lifetimes are counted in. */
#ifndef PK_REPORT_BUCKETS_H
#define PK_REPORT_BUCKETS_H

#include <stdint.h>

struct pk_time_range {
    int64_t low, high; /* `high` is outside it */
    char name[64];
};

/* Under a microsecond, then powers of ten: "< 1 µs", "10 ms to 100 ms". */
struct pk_time_range pk_lifetime_bucket(int64_t ns);

#endif
