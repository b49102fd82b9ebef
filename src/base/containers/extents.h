/* Ranges of addresses that do not overlap, in order, each with values of the caller's. A zeroed set is empty. */
#ifndef PK_BASE_CONTAINERS_EXTENTS_H
#define PK_BASE_CONTAINERS_EXTENTS_H

#include "base/containers/vec.h"

#include <stdint.h>

struct pk_extent {
    uint64_t start, end;
    int64_t time;
    uint32_t value;
};

typedef PK_VEC(struct pk_extent) pk_extents;

/* The index of the first range that ends after `address`, or the count. */
size_t pk_extents_from(const pk_extents *ranges, uint64_t address);
/* The range that holds `address`, or NULL. */
const struct pk_extent *pk_extents_find(const pk_extents *ranges, uint64_t address);

/* These shorten, split or drop the ranges that are in the way. Failure leaves the set unchanged. */
PK_MUST_USE bool pk_extents_clear(pk_extents *ranges, uint64_t start, uint64_t end, struct pk_error *err);
PK_MUST_USE bool pk_extents_put(pk_extents *ranges, struct pk_extent range, struct pk_error *err);

#endif
