/* The allocators' entry points beside the standard `malloc` family, as X(name, what it does). The arguments are a to f:
 *   GIVES(size)                 returns a block
 *   GIVES_TEXT                  returns a string
 *   STORES                      is like posix_memalign
 *   MOVES(block, size)          is like realloc
 *   MOVES_OR_TAKES(block, size) is like realloc, but frees the block if it fails
 *   STRETCHES                   resizes in place, and returns the new size
 *   TAKES                       frees its first argument */
#ifndef PK_SAMPLER_PRELOAD_ENTRY_POINTS_H
#define PK_SAMPLER_PRELOAD_ENTRY_POINTS_H

/* clang-format off */
/* C++, C23 and BSD. */
#define PK_COMMON_ENTRY_POINTS(X) \
    X(_Znwm, GIVES(a)) X(_Znam, GIVES(a)) X(_ZnwmRKSt9nothrow_t, GIVES(a)) X(_ZnamRKSt9nothrow_t, GIVES(a)) \
    X(_ZnwmSt11align_val_t, GIVES(a)) X(_ZnamSt11align_val_t, GIVES(a)) \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, GIVES(a)) X(_ZnamSt11align_val_tRKSt9nothrow_t, GIVES(a)) \
    X(_ZdlPv, TAKES) X(_ZdaPv, TAKES) X(_ZdlPvm, TAKES) X(_ZdaPvm, TAKES) X(_ZdlPvRKSt9nothrow_t, TAKES) \
    X(_ZdaPvRKSt9nothrow_t, TAKES) X(_ZdlPvSt11align_val_t, TAKES) X(_ZdaPvSt11align_val_t, TAKES) \
    X(_ZdlPvmSt11align_val_t, TAKES) X(_ZdaPvmSt11align_val_t, TAKES) X(_ZdlPvSt11align_val_tRKSt9nothrow_t, TAKES) \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, TAKES) X(free_sized, TAKES) X(free_aligned_sized, TAKES) X(cfree, TAKES) \
    X(vfree, TAKES) \
    X(reallocf, MOVES_OR_TAKES(a, b))

#define PK_JEMALLOC_ENTRY_POINTS(X) \
    X(mallocx, GIVES(a)) X(rallocx, MOVES(a, b)) X(xallocx, STRETCHES) X(dallocx, TAKES) X(sdallocx, TAKES)

#define PK_TCMALLOC_ENTRY_POINTS(X) \
    X(tc_malloc, GIVES(a)) X(tc_malloc_skip_new_handler, GIVES(a)) X(tc_valloc, GIVES(a)) X(tc_pvalloc, GIVES(a)) \
    X(tc_new, GIVES(a)) X(tc_new_nothrow, GIVES(a)) X(tc_new_aligned, GIVES(a)) X(tc_new_aligned_nothrow, GIVES(a)) \
    X(tc_newarray, GIVES(a)) X(tc_newarray_nothrow, GIVES(a)) X(tc_newarray_aligned, GIVES(a)) \
    X(tc_newarray_aligned_nothrow, GIVES(a)) X(tc_calloc, GIVES(product(a, b))) X(tc_memalign, GIVES(b)) \
    X(tc_posix_memalign, STORES) X(tc_realloc, MOVES(a, b)) X(tc_free, TAKES) X(tc_cfree, TAKES) \
    X(tc_free_sized, TAKES) X(tc_delete, TAKES) X(tc_delete_sized, TAKES) X(tc_delete_nothrow, TAKES) \
    X(tc_delete_aligned, TAKES) X(tc_delete_sized_aligned, TAKES) X(tc_delete_aligned_nothrow, TAKES) \
    X(tc_deletearray, TAKES) X(tc_deletearray_sized, TAKES) X(tc_deletearray_nothrow, TAKES) \
    X(tc_deletearray_aligned, TAKES) X(tc_deletearray_sized_aligned, TAKES) X(tc_deletearray_aligned_nothrow, TAKES)

#define PK_MIMALLOC_ENTRY_POINTS(X) \
    X(mi_malloc, GIVES(a)) X(mi_zalloc, GIVES(a)) X(mi_malloc_small, GIVES(a)) X(mi_malloc_aligned, GIVES(a)) \
    X(mi_malloc_aligned_at, GIVES(a)) X(mi_zalloc_aligned, GIVES(a)) X(mi_zalloc_aligned_at, GIVES(a)) \
    X(mi_zalloc_small, GIVES(a)) X(mi_valloc, GIVES(a)) X(mi_pvalloc, GIVES(a)) X(mi_new, GIVES(a)) \
    X(mi_new_nothrow, GIVES(a)) X(mi_new_aligned, GIVES(a)) X(mi_new_aligned_nothrow, GIVES(a)) \
    X(mi_calloc, GIVES(product(a, b))) X(mi_mallocn, GIVES(product(a, b))) X(mi_calloc_aligned, GIVES(product(a, b))) \
    X(mi_calloc_aligned_at, GIVES(product(a, b))) X(mi_new_n, GIVES(product(a, b))) X(mi_memalign, GIVES(b)) \
    X(mi_aligned_alloc, GIVES(b)) X(mi_posix_memalign, STORES) X(mi_strdup, GIVES_TEXT) X(mi_strndup, GIVES_TEXT) \
    X(mi_realloc, MOVES(a, b)) X(mi_rezalloc, MOVES(a, b)) X(mi_realloc_aligned, MOVES(a, b)) \
    X(mi_realloc_aligned_at, MOVES(a, b)) X(mi_rezalloc_aligned, MOVES(a, b)) X(mi_rezalloc_aligned_at, MOVES(a, b)) \
    X(mi_new_realloc, MOVES(a, b)) X(mi_reallocn, MOVES(a, product(b, c))) X(mi_recalloc, MOVES(a, product(b, c))) \
    X(mi_recalloc_aligned, MOVES(a, product(b, c))) X(mi_recalloc_aligned_at, MOVES(a, product(b, c))) \
    X(mi_reallocarray, MOVES(a, product(b, c))) X(mi_new_reallocn, MOVES(a, product(b, c))) \
    X(mi_aligned_recalloc, MOVES(a, product(b, c))) X(mi_aligned_offset_recalloc, MOVES(a, product(b, c))) \
    X(mi_reallocf, MOVES_OR_TAKES(a, b)) X(mi_free, TAKES) X(mi_cfree, TAKES) X(mi_free_size, TAKES) \
    X(mi_free_aligned, TAKES) X(mi_free_size_aligned, TAKES) X(mi_heap_malloc, GIVES(b)) X(mi_heap_zalloc, GIVES(b)) \
    X(mi_heap_malloc_small, GIVES(b)) X(mi_heap_malloc_aligned, GIVES(b)) X(mi_heap_malloc_aligned_at, GIVES(b)) \
    X(mi_heap_zalloc_aligned, GIVES(b)) X(mi_heap_zalloc_aligned_at, GIVES(b)) X(mi_heap_alloc_new, GIVES(b)) \
    X(mi_heap_calloc, GIVES(product(b, c))) X(mi_heap_mallocn, GIVES(product(b, c))) \
    X(mi_heap_calloc_aligned, GIVES(product(b, c))) X(mi_heap_calloc_aligned_at, GIVES(product(b, c))) \
    X(mi_heap_alloc_new_n, GIVES(product(b, c))) X(mi_heap_strdup, GIVES_TEXT) X(mi_heap_strndup, GIVES_TEXT) \
    X(mi_heap_realloc, MOVES(b, c)) X(mi_heap_rezalloc, MOVES(b, c)) X(mi_heap_realloc_aligned, MOVES(b, c)) \
    X(mi_heap_realloc_aligned_at, MOVES(b, c)) X(mi_heap_rezalloc_aligned, MOVES(b, c)) \
    X(mi_heap_rezalloc_aligned_at, MOVES(b, c)) X(mi_heap_reallocn, MOVES(b, product(c, d))) \
    X(mi_heap_recalloc, MOVES(b, product(c, d))) X(mi_heap_recalloc_aligned, MOVES(b, product(c, d))) \
    X(mi_heap_recalloc_aligned_at, MOVES(b, product(c, d))) X(mi_heap_reallocf, MOVES_OR_TAKES(b, c))

/* For when a plugin reaches libc's allocator although the program has another. */
#define PK_LIBC_ENTRY_POINTS(X) \
    X(malloc, GIVES(a)) X(valloc, GIVES(a)) X(pvalloc, GIVES(a)) X(calloc, GIVES(product(a, b))) \
    X(memalign, GIVES(b)) X(aligned_alloc, GIVES(b)) X(posix_memalign, STORES) X(realloc, MOVES(a, b)) X(free, TAKES)
/* clang-format on */

#endif
