/* An allocator whose functions are built on each other, by calls that go through the loader. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

void *memalign(size_t alignment, size_t size) {
    return __libc_memalign(alignment, size);
}

void *malloc(size_t size) {
    return memalign(16, size + 24);
}

void free(void *ptr) {
    __libc_free(ptr);
}

void *calloc(size_t nmemb, size_t size) {
    void *block = malloc(nmemb * size);
    return block ? memset(block, 0, nmemb * size) : NULL;
}

void *realloc(void *ptr, size_t size) {
    void *block = malloc(size);
    if (block && ptr) {
        memcpy(block, ptr, size < malloc_usable_size(ptr) ? size : malloc_usable_size(ptr));
        free(ptr);
    }
    return block;
}

int posix_memalign(void **memptr, size_t alignment, size_t size) {
    return (*memptr = memalign(alignment, size)) ? 0 : ENOMEM;
}

void free_sized(void *block, size_t size) {
    (void)size;
    __libc_free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size) {
    (void)alignment, (void)size;
    __libc_free(block);
}
