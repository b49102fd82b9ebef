/* A sequence of 32-bit words that is written once, may be patched, and is then read once from its start. All but its
 * newest few megabytes are in a scratch file. A zeroed spool is empty. Not thread-safe. */
#ifndef PK_BASE_IO_SPOOL_H
#define PK_BASE_IO_SPOOL_H

#include "base/containers/vec.h"

#include <stdint.h>

struct pk_spool_patch {
    uint64_t position;
    uint32_t word;
};

struct pk_spool {
    PK_VEC(uint32_t) words; /* those from position `first` on */
    uint64_t first;
    PK_VEC(struct pk_spool_patch) patches; /* that the file has yet to get */
    bool has_file;
    int fd;
    uint64_t length; /* while reading */
    size_t next;
};

/* The position of the next word. */
static inline uint64_t pk_spool_position(const struct pk_spool *spool) {
    return spool->first + spool->words.count;
}

PK_MUST_USE bool pk_spool_make_room(struct pk_spool *spool, struct pk_error *err);
PK_MUST_USE bool pk_spool_patch_file(struct pk_spool *spool, uint64_t position, uint32_t word, struct pk_error *err);
PK_MUST_USE bool pk_spool_refill(struct pk_spool *spool, struct pk_error *err);

PK_MUST_USE static inline bool pk_spool_put(struct pk_spool *spool, uint32_t word, struct pk_error *err) {
    if (spool->words.count == spool->words.capacity && !pk_spool_make_room(spool, err))
        return false;
    spool->words.items[spool->words.count++] = word;
    return true;
}

/* Replaces a word. Each may be replaced once. */
PK_MUST_USE static inline bool pk_spool_patch(struct pk_spool *spool, uint64_t position, uint32_t word,
                                              struct pk_error *err) {
    if (position < spool->first)
        return pk_spool_patch_file(spool, position, word, err);
    spool->words.items[position - spool->first] = word;
    return true;
}

/* Ends the writing. */
PK_MUST_USE bool pk_spool_rewind(struct pk_spool *spool, struct pk_error *err);

static inline bool pk_spool_has_more(const struct pk_spool *spool) {
    return spool->first + spool->next < spool->length;
}

PK_MUST_USE static inline bool pk_spool_get(struct pk_spool *spool, uint32_t *word, struct pk_error *err) {
    if (spool->next == spool->words.count && !pk_spool_refill(spool, err))
        return false;
    *word = spool->words.items[spool->next++];
    return true;
}

/* A value whose size is a multiple of four bytes, as words. */
PK_MUST_USE bool pk_spool_put_value(struct pk_spool *spool, const void *value, size_t bytes, struct pk_error *err);
PK_MUST_USE bool pk_spool_get_value(struct pk_spool *spool, void *value, size_t bytes, struct pk_error *err);

void pk_spool_fini(struct pk_spool *spool);

#endif
