/* The one growable array. A zeroed vector is empty. Growth moves `items`. */
#ifndef PK_BASE_CONTAINERS_VEC_H
#define PK_BASE_CONTAINERS_VEC_H

#include "base/error.h"

#include <stddef.h>
#include <stdlib.h>

#define PK_VEC(type)                                                                                                   \
    struct {                                                                                                           \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type takes none */                                       \
        size_t count, capacity;                                                                                        \
    }

typedef PK_VEC(const char *) pk_string_list;

/* The fallible ones are true, or set `err` and leave the vector as it was. All evaluate `vec` more than once. */

/* Makes room for `total` items. */
#define pk_vec_reserve(vec, total, err)                                                                                \
    ((total) <= (vec)->capacity || pk_vec_grow(&(vec)->items, &(vec)->capacity, total, sizeof *(vec)->items, err))
#define pk_vec_push(vec, value, err)                                                                                   \
    (((vec)->count < (vec)->capacity ||                                                                                \
      pk_vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count + 1, sizeof *(vec)->items, err)) &&                    \
     ((vec)->items[(vec)->count] = (value), (vec)->count++, true))
/* Lengthens the vector to at least `total` items. New ones are zeroed. */
#define pk_vec_extend(vec, total, err)                                                                                 \
    ((total) <= (vec)->count ||                                                                                        \
     pk_vec_fill(&(vec)->items, &(vec)->count, &(vec)->capacity, total, sizeof *(vec)->items, err))
#define pk_vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
#define pk_vec_sort(vec, compare)                                                                                      \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

/* Sets `pointer` to `count` zeroed items (never NULL, even for none) that `free` releases. */
#define pk_array_new(pointer, count, err)                                                                              \
    (((pointer) = pk_array_alloc(count, sizeof *(pointer))) != NULL || pk_fail_memory(err))

/* -1, 0 or 1, for comparison functions. */
#define PK_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

PK_MUST_USE bool pk_vec_grow(void *items, size_t *capacity, size_t total, size_t item_bytes, struct pk_error *err);
PK_MUST_USE bool pk_vec_fill(void *items, size_t *count, size_t *capacity, size_t total, size_t item_bytes,
                             struct pk_error *err);
/* Tunes malloc for large arrays that come and go. For a program to call once, at its start. */
void pk_malloc_tune(void);
void *pk_array_alloc(size_t count, size_t item_bytes) __attribute__((malloc));

#endif
