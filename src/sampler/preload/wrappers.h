/* The bodies of the wrappers, by what entry_points.h says that each does. They call `original`. */
#ifndef PK_SAMPLER_PRELOAD_WRAPPERS_H
#define PK_SAMPLER_PRELOAD_WRAPPERS_H

#include "sampler/preload/allocator.h"

/* Every entry point takes its arguments in integer registers, so one type can pass any of them on. */
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
typedef void *entry_function(PARAMETERS);

static inline size_t product(size_t count, size_t size) {
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* An entry point may come back through another, as jemalloc's aligned `new` does, and the block is then counted there.
 * That is found out afterwards, because `new` may throw and never return. */
static inline uint64_t before_call(void) {
    pk_preload_got_block = false;
    return profkit_thread_.bytes_left;
}

static inline bool is_due(uint64_t before, size_t size) {
    return !pk_preload_got_block && before == profkit_thread_.bytes_left && !pk_preload_passes(size);
}

#define CALL original(a, b, c, d, e, f)
#define COUNT(block, size) (is_due(before, size) ? pk_preload_allocated(block, size, PK_CALL_SITE()) : (block))

#define GIVES(size)                                                                                                    \
    uint64_t before = before_call();                                                                                   \
    void *block = CALL;                                                                                                \
    return COUNT(block, size)

#define GIVES_TEXT GIVES(block ? strlen(block) + 1 : 0)

#define STORES                                                                                                         \
    uint64_t before = before_call();                                                                                   \
    void *error = CALL;                                                                                                \
    if (!(int)(uintptr_t)error)                                                                                        \
        (void)COUNT(*(void **)a, c);                                                                                   \
    return error

#define RESIZES(old, size, keeps_on_failure)                                                                           \
    struct pk_heap_claim claim = pk_preload_begin_resize((void *)(old), size);                                         \
    uint64_t before = before_call();                                                                                   \
    void *block = CALL;                                                                                                \
    if (!block && (size) && (keeps_on_failure))                                                                        \
        pk_preload_undo_resize(&claim);                                                                                \
    return COUNT(block, size)

#define MOVES(old, size) RESIZES(old, size, true)
#define MOVES_OR_TAKES(old, size) RESIZES(old, size, false)

#define STRETCHES                                                                                                      \
    uint64_t before = before_call();                                                                                   \
    void *size = CALL;                                                                                                 \
    if ((size_t)size >= b) {                                                                                           \
        pk_preload_freeing((void *)a);                                                                                 \
        (void)COUNT((void *)a, (size_t)size < b + c ? (size_t)size : b + c);                                           \
    }                                                                                                                  \
    return size

#define TAKES                                                                                                          \
    pk_preload_freeing((void *)a);                                                                                     \
    return CALL

#endif
