/* Calls the extended functions of three allocators. Each scenario allocates 42,387 bytes and keeps 77. */
#include "scenario.h"

#include <gperftools/tcmalloc.h>
#include <jemalloc/jemalloc.h>
#include <mimalloc.h>

KEPT static void with_jemalloc(void) {
    dallocx(use(mallocx(100, MALLOCX_ZERO)), 0);
    sdallocx(use(rallocx(use(mallocx(200, 0)), 40000, 0)), 40000, 0);
    void *block = use(mallocx(1000, 0));
    CHECK(xallocx(block, 1010, 0, 0) == 1024);
    use(mallocx(77, 0));
    dallocx(block, 0);
}

KEPT static void with_tcmalloc(void) {
    void *aligned;
    tc_free(use(tc_calloc(10, 10)));
    tc_free_sized(use(tc_realloc(use(tc_malloc(200)), 40000)), 40000);
    CHECK(tc_posix_memalign(&aligned, 64, 1000) == 0);
    tc_free(use(tc_valloc(1010)));
    use(tc_memalign(32, 77));
    tc_cfree(aligned);
}

KEPT static void with_mimalloc(void) {
    mi_heap_t *heap = mi_heap_new();
    mi_free(use(mi_heap_calloc(heap, 10, 10)));
    mi_free_size(use(mi_recalloc(use(mi_zalloc(200)), 400, 100)), 40000);
    mi_free_aligned(use(mi_malloc_aligned(1000, 64)), 64);
    mi_free(use(mi_strdup("123456789")));
    use(mi_heap_malloc(heap, 77));
    mi_free(use(mi_new(1000)));
    use(NULL);
}

SCENARIOS(SCENARIO(with_jemalloc), SCENARIO(with_tcmalloc), SCENARIO(with_mimalloc))
