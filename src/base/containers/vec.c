#include "base/containers/vec.h"

#include <malloc.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20 };

/* Trees and hash tables are read at random, and under a hypervisor a page fault or a TLB miss costs more than the
 * work itself. The advice covers the block's first page too, or the kernel could no longer move it in one piece. */
static void *prefer_huge_pages(void *block, size_t bytes) {
    if (block && bytes >= HUGE_PAGE_BYTES) {
        size_t lead = (uintptr_t)block % PAGE_BYTES;
        madvise((void *)((uintptr_t)block - lead), lead + malloc_usable_size(block), MADV_HUGEPAGE);
    }
    return block;
}

void pk_malloc_tune(void) {
    enum { SMALL_BYTES = 8 << 20, LARGEST_IN_HEAP = 16 << 20, HEAP_BYTES = 128 << 20 };
    /* One heap that keeps what is freed, so that the next array needs no new pages. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
    mallopt(M_TRIM_THRESHOLD, 2 * HEAP_BYTES);
    mallopt(M_TOP_PAD, HEAP_BYTES);
    uintptr_t start = (uintptr_t)sbrk(0);
    void *volatile first = malloc(SMALL_BYTES);
    free(first);
    mallopt(M_TOP_PAD, SMALL_BYTES);
    /* A small job stays within the first pages, and is spared clearing a huge one. */
    uintptr_t from = (start + SMALL_BYTES) & ~(uintptr_t)(PAGE_BYTES - 1), end = (uintptr_t)sbrk(0);
    if (end > from)
        madvise((void *)from, end - from, MADV_HUGEPAGE);
}

bool pk_vec_grow(void *items, size_t *capacity, size_t total, size_t item_bytes, struct pk_error *err) {
    size_t wanted = *capacity < 8 ? 16 : *capacity * 2;
    if (wanted < total)
        wanted = total;
    void *block;
    memcpy(&block, items, sizeof block);
    block = prefer_huge_pages(reallocarray(block, wanted, item_bytes), wanted * item_bytes);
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
    return prefer_huge_pages(calloc(count ? count : 1, item_bytes), count * item_bytes);
}
