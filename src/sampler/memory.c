#include "sampler/memory.h"

#include <string.h>

#include "sampler/os.h"

/* Sizes of 64 to 4096 bytes are carved from slabs; larger ones are mapped. */
enum { SMALLEST = 64, CLASSES = 7, SLAB_BYTES = 256 * 1024 };

static struct {
    pk_lock lock;
    void *unused[CLASSES]; /* lists, linked through each block's first word */
    char *slab;
    size_t slab_left;
} heap;

static unsigned class_of(size_t bytes) {
    unsigned size_class = 0;
    while (size_class < CLASSES && (size_t)SMALLEST << size_class < bytes)
        size_class++;
    return size_class;
}

static void *carve(size_t bytes) {
    if (heap.slab_left < bytes) {
        heap.slab = pk_os_map(SLAB_BYTES);
        heap.slab_left = heap.slab ? SLAB_BYTES : 0;
    }
    if (!heap.slab)
        return NULL;
    heap.slab_left -= bytes;
    return heap.slab + heap.slab_left;
}

void *pk_memory_new(size_t bytes) {
    unsigned size_class = class_of(bytes);
    if (size_class == CLASSES)
        return pk_os_map(bytes);
    pk_lock_acquire(&heap.lock);
    void *block = heap.unused[size_class];
    if (block)
        heap.unused[size_class] = *(void **)block;
    else
        block = carve((size_t)SMALLEST << size_class);
    pk_lock_release(&heap.lock);
    return block ? memset(block, 0, bytes) : NULL;
}

void pk_memory_free(void *block, size_t bytes) {
    unsigned size_class = class_of(bytes);
    if (!block || size_class == CLASSES) {
        pk_os_unmap(block, bytes);
        return;
    }
    pk_lock_acquire(&heap.lock);
    *(void **)block = heap.unused[size_class];
    heap.unused[size_class] = block;
    pk_lock_release(&heap.lock);
}

void pk_memory_reset(void) {
    memset(&heap, 0, sizeof heap);
}
