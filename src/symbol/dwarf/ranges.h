/* Address ranges that may overlap, each with a value. A zeroed set is empty. Add, sort, then find. */
#ifndef PK_SYMBOL_DWARF_RANGES_H
#define PK_SYMBOL_DWARF_RANGES_H

#include "base/containers/vec.h"

#include <stdint.h>

struct pk_range {
    uint64_t start, end; /* `end` is excluded */
    uint64_t reach;      /* the highest end of this range and those sorted before it */
    uint32_t value;
};

typedef PK_VEC(struct pk_range) pk_ranges;

/* Ignores an empty range. */
PK_MUST_USE bool pk_ranges_add(pk_ranges *ranges, uint64_t start, uint64_t end, uint32_t value, struct pk_error *err);
/* By start, then by value. */
void pk_ranges_sort(pk_ranges *ranges);
/* Of the ranges that hold `address`, the one sorted last, or NULL. */
const struct pk_range *pk_ranges_nearest(const pk_ranges *ranges, uint64_t address);
/* Of those, the one with the highest value. */
const struct pk_range *pk_ranges_highest(const pk_ranges *ranges, uint64_t address);

#endif
