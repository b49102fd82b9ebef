#include "base/io/spool.h"

#include "base/io/file.h"

#include <assert.h>
#include <string.h>
#include <unistd.h>

enum {
    WORD = sizeof(uint32_t),
    MOST_IN_MEMORY = 1 << 20,
    KEPT_IN_MEMORY = 1 << 17, /* of those, when the rest go to the file: most patches are to recent words */
    MOST_PATCHES = 1 << 19,
    PATCH_SPAN = 1 << 12, /* words that are read, patched and written together */
    READ_AT_ONCE = 1 << 16,
};

static bool spill(struct pk_spool *spool, size_t count, struct pk_error *err) {
    if (!spool->has_file && !pk_file_scratch(&spool->fd, err))
        return false;
    spool->has_file = true;
    if (!pk_file_write_at(spool->fd, spool->words.items, count * WORD, spool->first * WORD, err))
        return false;
    spool->first += count;
    spool->words.count -= count;
    memmove(spool->words.items, spool->words.items + count, spool->words.count * WORD);
    return true;
}

bool pk_spool_make_room(struct pk_spool *spool, struct pk_error *err) {
    if (spool->words.count < MOST_IN_MEMORY)
        return pk_vec_reserve(&spool->words, spool->words.count + 1, err);
    return spill(spool, spool->words.count - KEPT_IN_MEMORY, err);
}

static int compare_patches(const void *a, const void *b) {
    const struct pk_spool_patch *x = a, *y = b;
    return PK_ORDER(x->position, y->position);
}

static bool apply_patches(struct pk_spool *spool, struct pk_error *err) {
    pk_vec_sort(&spool->patches, compare_patches);
    const struct pk_spool_patch *patches = spool->patches.items;
    for (size_t i = 0, end = 0; i < spool->patches.count;) {
        uint64_t start = patches[i].position;
        while (end < spool->patches.count && patches[end].position - start < PATCH_SPAN)
            end++;
        uint32_t span[PATCH_SPAN];
        size_t bytes = (patches[end - 1].position - start + 1) * WORD;
        if (!pk_file_read_at(spool->fd, span, bytes, start * WORD, err))
            return false;
        for (; i < end; i++)
            span[patches[i].position - start] = patches[i].word;
        if (!pk_file_write_at(spool->fd, span, bytes, start * WORD, err))
            return false;
    }
    spool->patches.count = 0;
    return true;
}

bool pk_spool_patch_file(struct pk_spool *spool, uint64_t position, uint32_t word, struct pk_error *err) {
    struct pk_spool_patch patch = {position, word};
    return pk_vec_push(&spool->patches, patch, err) &&
           (spool->patches.count < MOST_PATCHES || apply_patches(spool, err));
}

bool pk_spool_rewind(struct pk_spool *spool, struct pk_error *err) {
    spool->length = pk_spool_position(spool);
    if (spool->has_file && (!spill(spool, spool->words.count, err) || !apply_patches(spool, err)))
        return false;
    pk_vec_free(&spool->patches);
    spool->first = 0;
    return true;
}

bool pk_spool_refill(struct pk_spool *spool, struct pk_error *err) {
    assert(pk_spool_has_more(spool));
    spool->first += spool->words.count;
    spool->next = 0;
    uint64_t left = spool->length - spool->first;
    spool->words.count = left < READ_AT_ONCE ? left : READ_AT_ONCE;
    return pk_file_read_at(spool->fd, spool->words.items, spool->words.count * WORD, spool->first * WORD, err);
}

bool pk_spool_put_value(struct pk_spool *spool, const void *value, size_t bytes, struct pk_error *err) {
    for (size_t at = 0; at < bytes; at += WORD) {
        uint32_t word;
        memcpy(&word, (const char *)value + at, WORD);
        if (!pk_spool_put(spool, word, err))
            return false;
    }
    return true;
}

bool pk_spool_get_value(struct pk_spool *spool, void *value, size_t bytes, struct pk_error *err) {
    for (size_t at = 0; at < bytes; at += WORD) {
        uint32_t word;
        if (!pk_spool_get(spool, &word, err))
            return false;
        memcpy((char *)value + at, &word, WORD);
    }
    return true;
}

void pk_spool_fini(struct pk_spool *spool) {
    if (spool->has_file)
        close(spool->fd);
    pk_vec_free(&spool->words);
    pk_vec_free(&spool->patches);
    *spool = (struct pk_spool){0};
}
