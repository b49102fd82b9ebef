/* Which pages of a process are in RAM, from /proc/PID/pagemap. That needs no privilege, and wakes nothing. */
#ifndef PK_RECORD_MEMORY_PAGES_H
#define PK_RECORD_MEMORY_PAGES_H

#include "record/memory/areas.h"

/* PKP_WORD_PAGES pages, a bit each. */
struct pk_page_word {
    uint64_t index;
    uint64_t present;
    uint64_t of_file; /* or of shared memory */
    uint64_t aliased; /* anonymous, and mapped elsewhere too: it is from before a `fork`, or the page of zeros */
};

typedef PK_VEC(struct pk_page_word) pk_page_words; /* in order; one that is left out is empty */

/* What `known`, which may be NULL, says of full words and of files' pages may be taken to hold still. Reading the rest
 * costs the kernel a few milliseconds for each GiB. `aliased` is complete only if the process `has_kin`. */
bool pk_pages_read(pk_page_words *words, int proc_fd, const struct pk_areas *areas, const pk_page_words *known,
                   bool has_kin);

/* Takes the page of zeros out. False if the kernel cannot tell it, as before Linux 6.7. */
bool pk_pages_drop_zeros(pk_page_words *words, int proc_fd);

/* Claims the pages of `mask`, of which bit 0 is page `first` of an object. Returns those that were taken already. */
uint64_t pk_pages_claim(struct pk_map *claims, uint64_t object, uint64_t first, uint64_t mask);

uint64_t pk_pages_bytes(uint64_t mask);

/* The pages of a word that lie in an area. */
uint64_t pk_pages_within(uint64_t index, const struct pk_area *area);

/* The start of the first stretch from `start` to `end` that is in RAM or swapped out, and in `*stop` its end. Returns
 * `end` if there is none. */
uint64_t pk_pages_next_used(int pagemap_fd, uint64_t start, uint64_t end, uint64_t *stop);

uint64_t pk_pages_word_bytes(void);

#endif
