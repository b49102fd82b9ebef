#include "base/containers/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK_BYTES = 1024, LARGEST_BLOCK_BYTES = 256 * 1024 };

struct pk_arena_block {
    struct pk_arena_block *older;
    alignas(max_align_t) char bytes[];
};

static void *take(struct pk_arena *arena, size_t bytes, size_t alignment) {
    size_t start = (arena->used + alignment - 1) & ~(alignment - 1);
    if (!arena->blocks || start > arena->capacity || bytes > arena->capacity - start) {
        size_t capacity = arena->capacity ? arena->capacity * 2 : FIRST_BLOCK_BYTES;
        if (capacity > LARGEST_BLOCK_BYTES)
            capacity = LARGEST_BLOCK_BYTES;
        if (capacity < bytes)
            capacity = bytes;
        struct pk_arena_block *block = capacity < SIZE_MAX / 2 ? malloc(sizeof *block + capacity) : NULL;
        if (!block)
            return NULL;
        block->older = arena->blocks;
        arena->blocks = block;
        arena->capacity = capacity;
        start = 0;
    }
    arena->used = start + bytes;
    return arena->blocks->bytes + start;
}

void *pk_arena_alloc(struct pk_arena *arena, size_t bytes) {
    return take(arena, bytes, alignof(max_align_t));
}

char *pk_arena_copy(struct pk_arena *arena, const char *text, size_t length) {
    char *copy = take(arena, length + 1, 1);
    if (!copy)
        return NULL;
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *pk_arena_printf(struct pk_arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = length < 0 ? NULL : take(arena, (size_t)length + 1, 1);
    if (!text)
        return NULL;
    va_start(args, format);
    vsnprintf(text, (size_t)length + 1, format, args);
    va_end(args);
    return text;
}

void pk_arena_fini(struct pk_arena *arena) {
    while (arena->blocks) {
        struct pk_arena_block *older = arena->blocks->older;
        free(arena->blocks);
        arena->blocks = older;
    }
    *arena = (struct pk_arena){0};
}
