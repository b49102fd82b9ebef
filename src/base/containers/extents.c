#include "base/containers/extents.h"

#include <string.h>

size_t pk_extents_from(const pk_extents *ranges, uint64_t address) {
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

const struct pk_extent *pk_extents_find(const pk_extents *ranges, uint64_t address) {
    size_t at = pk_extents_from(ranges, address);
    return at < ranges->count && ranges->items[at].start <= address ? &ranges->items[at] : NULL;
}

static bool splice(pk_extents *ranges, struct pk_extent range, bool keeps, struct pk_error *err) {
    if (range.start >= range.end)
        return true;
    if (!pk_vec_reserve(ranges, ranges->count + 2, err))
        return false;
    struct pk_extent *items = ranges->items, added[3];
    size_t first = pk_extents_from(ranges, range.start), end = first, count = 0;
    while (end < ranges->count && items[end].start < range.end)
        end++;
    if (first < end && items[first].start < range.start) {
        added[count] = items[first];
        added[count++].end = range.start;
    }
    if (keeps)
        added[count++] = range;
    if (first < end && items[end - 1].end > range.end) {
        added[count] = items[end - 1];
        added[count++].start = range.end;
    }
    memmove(items + first + count, items + end, (ranges->count - end) * sizeof *items);
    memcpy(items + first, added, count * sizeof *items);
    ranges->count = ranges->count - (end - first) + count;
    return true;
}

bool pk_extents_clear(pk_extents *ranges, uint64_t start, uint64_t end, struct pk_error *err) {
    return splice(ranges, (struct pk_extent){.start = start, .end = end}, false, err);
}

bool pk_extents_put(pk_extents *ranges, struct pk_extent range, struct pk_error *err) {
    return splice(ranges, range, true, err);
}
