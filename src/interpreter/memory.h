/* A guarded way into the memory of the process that an interpreter runs in, which may be the caller's own. */
#ifndef PK_INTERPRETER_MEMORY_H
#define PK_INTERPRETER_MEMORY_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { PK_MAX_VIEW_BYTES = 4096, PK_HOST_PAGE = 4096, PK_KNOWN_PAGES = 512 };

struct pk_host_memory {
    const unsigned char *(*view)(struct pk_host_memory *memory, uint64_t address, size_t bytes);
    /* The last addresses of pages that `view` has found to be the caller's own and readable, by pk_known_page. */
    uint64_t known_ends[PK_KNOWN_PAGES];
};

static inline uint64_t *pk_known_page(struct pk_host_memory *memory, uint64_t address) {
    return &memory->known_ends[address / PK_HOST_PAGE % PK_KNOWN_PAGES];
}

/* The bytes at an address, until the next call. NULL unless all of them can be read. */
static inline const unsigned char *pk_host_view(struct pk_host_memory *memory, uint64_t address, size_t bytes) {
    return *pk_known_page(memory, address) == ((address + bytes - 1) | (PK_HOST_PAGE - 1))
               ? (const unsigned char *)address
               : memory->view(memory, address, bytes);
}

static inline uint64_t pk_word_in(const unsigned char *bytes, size_t offset) {
    uint64_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

static inline int32_t pk_int_in(const unsigned char *bytes, size_t offset) {
    int32_t value;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}

/* 0 if it cannot be read. */
static inline uint64_t pk_host_word(struct pk_host_memory *memory, uint64_t address) {
    const unsigned char *bytes = pk_host_view(memory, address, sizeof(uint64_t));
    return bytes ? pk_word_in(bytes, 0) : 0;
}

static inline bool pk_host_copy(struct pk_host_memory *memory, uint64_t address, void *to, size_t count) {
    const unsigned char *bytes = pk_host_view(memory, address, count);
    if (bytes)
        memcpy(to, bytes, count);
    return bytes;
}

#endif
