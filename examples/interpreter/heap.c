#include "heap.h"

#include <profkit/profkit.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NURSERY_BYTES = 256 * 1024, OLD_BYTES = 4 * 1024 * 1024 };

struct space {
    char *start;
    size_t used, capacity;
};

static _Alignas(16) char memory[NURSERY_BYTES + 2 * OLD_BYTES];
static struct space nursery = {memory, 0, NURSERY_BYTES};
static struct space old = {memory + NURSERY_BYTES, 0, OLD_BYTES};
static struct space spare = {memory + NURSERY_BYTES + OLD_BYTES, 0, OLD_BYTES};

struct heap heap;

static bool holds(const struct space *space, const void *object) {
    return (uintptr_t)object - (uintptr_t)space->start < space->used;
}

static struct object *carve(struct space *space, size_t size) {
    if (size > space->capacity - space->used) {
        fputs("out of memory\n", stderr);
        exit(1);
    }
    space->used += size;
    return (struct object *)(space->start + space->used - size);
}

/* Copies what `*root` reaches in `from` to `to`. */
static void evacuate(struct object **root, const struct space *from, struct space *to) {
    for (; holds(from, *root) && !(*root)->forward; root = &(*root)->next) {
        struct object *object = *root;
        *root = memcpy(carve(to, object->size), object, object->size);
        object->forward = *root;
        if (from == &nursery) {
            object->owner->promoted += object->size;
            profkit_promote(NULL, object, *root);
        }
    }
    if (holds(from, *root))
        *root = (*root)->forward;
}

/* Reports each survivor as it is copied, and then that the rest have died. */
static void collect_young(void) {
    evacuate(&heap.kept, &nursery, &old);
    evacuate(&heap.newest, &nursery, &old);
    profkit_sweep_young(NULL);
    nursery.used = 0;
    profkit_counter("minor collections", (int64_t)++heap.minor_collections);
}

static const void *forwarding_address(void *context, const void *block, uint32_t *flags) {
    (void)context, (void)flags;
    return ((const struct object *)block)->forward;
}

/* The other way: copies without a word, then answers for the few blocks that are tracked. */
static void collect_old(void) {
    evacuate(&heap.kept, &old, &spare);
    evacuate(&heap.newest, &old, &spare);
    profkit_visit(NULL, 0, forwarding_address, NULL);
    struct space emptied = {old.start, 0, old.capacity};
    old = spare;
    spare = emptied;
    profkit_counter("major collections", (int64_t)++heap.major_collections);
    profkit_counter("live words", (int64_t)(old.used / sizeof(void *)));
    profkit_mark("major collection");
}

static void collect(bool all) {
    enum profkit_state before = profkit_set_state(PROFKIT_STATE_GC);
    collect_young();
    profkit_counter("heap size", (int64_t)(old.used + nursery.capacity));
    if (all || old.capacity - old.used < 2 * nursery.capacity)
        collect_old();
    profkit_set_state(before);
}

void heap_collect_all(void) {
    collect(true);
}

static size_t size_of(size_t words) {
    return sizeof(struct object) + words * sizeof(void *);
}

static void make_room(size_t words) {
    if (size_of(words) > nursery.capacity - nursery.used || old.capacity - old.used < 2 * nursery.capacity)
        collect(false);
}

static void place(struct space *space, struct counts *owner, size_t words, uint32_t flags) {
    make_room(words);
    heap.newest = carve(space, size_of(words));
    *heap.newest = (struct object){.owner = owner, .size = size_of(words)};
    owner->allocs++;
    owner->bytes += size_of(words);
    profkit_alloc(NULL, heap.newest, size_of(words), flags);
}

void heap_new(struct counts *owner, size_t words) {
    place(&nursery, owner, words, PROFKIT_SOURCE_NORMAL | PROFKIT_YOUNG);
}

/* Both this and heap_new report the block, and the bracket makes it count once. */
void heap_new_sequence(struct counts *owner, size_t words) {
    static uint32_t source;
    if (!source)
        source = profkit_source_get("sequence");
    profkit_nest_enter();
    heap_new(owner, words);
    profkit_nest_leave();
    profkit_alloc(NULL, heap.newest, heap.newest->size, source | PROFKIT_YOUNG);
}

/* Goes straight to the old generation, where no object may point into the nursery. */
void heap_unmarshal(struct counts *owner, size_t words) {
    if (holds(&nursery, heap.kept))
        collect(false);
    place(&old, owner, words, PROFKIT_SOURCE_MARSHAL);
}

void heap_extend(size_t words) {
    struct object *object = heap.newest;
    size_t added = words * sizeof(void *);
    if (!holds(&nursery, object) || added > nursery.capacity - nursery.used)
        return;
    carve(&nursery, added);
    object->owner->bytes += added;
    object->size += added;
    profkit_grow_as(NULL, object, object, object->size - added, object->size, PROFKIT_YOUNG);
}
