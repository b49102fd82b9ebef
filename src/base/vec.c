#include "base/vec.h"

#include <stdint.h>
#include <string.h>

bool pk_vec_grow(void *items, size_t *capacity, size_t total, size_t item_bytes, struct pk_error *err) {
    size_t wanted = *capacity < 8 ? 16 : *capacity * 2;
    if (wanted < total)
        wanted = total;
    void *block;
    memcpy(&block, items, sizeof block);
    block = reallocarray(block, wanted, item_bytes);
    if (!block)
        return pk_fail_memory(err);
    memcpy(items, &block, sizeof block);
    *capacity = wanted;
    return true;
}

bool pk_vec_fill(void *items, size_t *count, size_t *capacity, size_t total, size_t item_bytes, struct pk_error *err) {
    if (total > *capacity && !pk_vec_grow(items, capacity, total, item_bytes, err))
        return false;
    char *block;
    memcpy(&block, items, sizeof block);
    memset(block + *count * item_bytes, 0, (total - *count) * item_bytes);
    *count = total;
    return true;
}

void *pk_array_alloc(size_t count, size_t item_bytes) {
    return calloc(count ? count : 1, item_bytes);
}
