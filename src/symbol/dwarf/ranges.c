#include "symbol/dwarf/ranges.h"

bool pk_ranges_add(pk_ranges *ranges, uint64_t start, uint64_t end, uint32_t value, struct pk_error *err) {
    return start >= end || pk_vec_push(ranges, ((struct pk_range){.start = start, .end = end, .value = value}), err);
}

static int compare_ranges(const void *left, const void *right) {
    const struct pk_range *a = left, *b = right;
    return a->start != b->start ? PK_ORDER(a->start, b->start) : PK_ORDER(a->value, b->value);
}

void pk_ranges_sort(pk_ranges *ranges) {
    size_t sorted = 1;
    while (sorted < ranges->count && compare_ranges(&ranges->items[sorted - 1], &ranges->items[sorted]) <= 0)
        sorted++;
    if (sorted < ranges->count)
        pk_vec_sort(ranges, compare_ranges);
    uint64_t reach = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        if (ranges->items[i].end > reach)
            reach = ranges->items[i].end;
        ranges->items[i].reach = reach;
    }
}

const struct pk_range *pk_ranges_nearest(const pk_ranges *ranges, uint64_t address) {
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low && ranges->items[low - 1].reach > address; low--)
        if (ranges->items[low - 1].end > address)
            return &ranges->items[low - 1];
    return NULL;
}

const struct pk_range *pk_ranges_highest(const pk_ranges *ranges, uint64_t address) {
    const struct pk_range *best = pk_ranges_nearest(ranges, address);
    for (const struct pk_range *at = best; at && at > ranges->items && at[-1].reach > address; at--)
        if (at[-1].end > address && at[-1].value > best->value)
            best = at - 1;
    return best;
}
