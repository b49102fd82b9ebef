/* The ranges that lifetimes are counted in. */
#ifndef PK_REPORT_TIME_BUCKETS_H
#define PK_REPORT_TIME_BUCKETS_H

#include "model/units.h"

/* Under a microsecond, then powers of ten: "< 1 µs", "10 ms to 100 ms". */
struct pk_amount pk_lifetime_bucket_name(int64_t ns);

#endif
