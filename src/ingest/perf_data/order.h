/* Puts records in the order of their times. perf empties one processor's buffer after another, and marks the end of
 * each such round. Nothing in a round is older than the newest record of two rounds before. */
#ifndef PK_INGEST_PERF_DATA_ORDER_H
#define PK_INGEST_PERF_DATA_ORDER_H

#include "base/containers/vec.h"
#include "ingest/perf_data/records.h"

struct pk_perf_held {
    uint64_t time, sequence;
    struct pk_perf_record record; /* its fields are `at` in the bytes of `round` */
    uint32_t at, round;
};

/* Set the first two fields and zero the rest. */
struct pk_perf_order {
    bool (*deliver)(void *context, const struct pk_perf_record *record, struct pk_error *err);
    void *context;
    PK_VEC(struct pk_perf_held) held;
    PK_VEC(char) bytes[2]; /* of this round and of the one before */
    uint32_t round;
    uint64_t sequence, newest, settled;
};

/* Copies the record. */
PK_MUST_USE bool pk_perf_order_add(struct pk_perf_order *order, const struct pk_perf_record *record, uint64_t time,
                                   struct pk_error *err);
/* Delivers what can no longer be overtaken. Two calls in a row deliver everything. */
PK_MUST_USE bool pk_perf_order_end_round(struct pk_perf_order *order, struct pk_error *err);
void pk_perf_order_fini(struct pk_perf_order *order);

#endif
