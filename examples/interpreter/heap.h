/* A generational copying collector. An object points only to an older one, so no write barrier is needed. */
#ifndef EXAMPLE_HEAP_H
#define EXAMPLE_HEAP_H

#include <stddef.h>
#include <stdint.h>

/* The interpreter's own exact counts for one function, to check the profile against. */
struct counts {
    uint64_t allocs, bytes, promoted, live, instructions;
};

struct object {
    struct object *next;
    struct object *forward; /* its copy, during a collection */
    struct counts *owner;
    size_t size; /* with this header */
};

struct heap {
    struct object *newest, *kept; /* the roots */
    uint64_t minor_collections, major_collections;
};

extern struct heap heap;

/* These set `heap.newest`. Sizes are in words, without the header. */
void heap_new(struct counts *owner, size_t words);
void heap_new_sequence(struct counts *owner, size_t words);
void heap_unmarshal(struct counts *owner, size_t words);

/* Extends `heap.newest` in place, if it is the last object of the nursery. */
void heap_extend(size_t words);

void heap_collect_all(void);

#endif
