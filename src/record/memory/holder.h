/* What is known of the memory of one process, and how that is found out and written. */
#ifndef PK_RECORD_MEMORY_HOLDER_H
#define PK_RECORD_MEMORY_HOLDER_H

#include "base/containers/extents.h"
#include "record/memory/pages.h"
#include "record/monitor.h"

/* The kernel's figures, in bytes. */
struct pk_usage {
    uint64_t resident, anonymous, shared, highest;
    uint64_t faults;
};

struct pk_holder {
    struct pk_process *process;
    uint64_t family; /* the same for processes that may share pages through `fork` */
    bool has_kin;
    uint32_t youngest_kin;  /* no image up to this one was forked after the last scan */
    int stat_fd, status_fd; /* or -1 */
    uint64_t polled_pages;  /* as `stat` has them */
    struct pk_usage now, at_scan;
    bool is_scanned, is_at_rest;
    bool is_starved, has_had_turn; /* it is due for a scan that no budget has room for; it has had one outside them */
    uint64_t added_ns;
    uint64_t inherited_bytes; /* its parent's anonymous memory when it was met, or UINT64_MAX */
    uint64_t highest_written; /* of the kernel's figure */

    struct pk_areas areas;
    pk_page_words pages;
    uint64_t own_bytes;     /* of those, the anonymous ones that it shares with nobody */
    uint64_t unfound_bytes; /* which the kernel counts, and the scan did not come upon */
    uint64_t blurred_bytes; /* which it shares with kin, but which could not be told from the page of zeros */
    uint64_t copied_bytes;  /* see kin.h */

    /* The pages that count for this process: not profkit's, and no older process's. */
    pk_page_words counted;
    uint64_t counted_bytes;

    pk_page_words written;
    pk_extents written_areas;
    uint64_t written_rss, written_copies, written_growth;
};

/* NULL if there was no memory for it. */
static inline struct pk_holder *pk_holder_at(const struct pk_watch *watch, size_t index) {
    return watch->monitor->processes.items[index]->own[watch->index];
}

/* Updates `now`. False if the process is gone. */
bool pk_holder_poll(struct pk_holder *holder);
/* By how much its pages may differ from the last scan: each fault may have brought a page in place of another, or
 * ended the sharing of one. */
uint64_t pk_holder_movement(const struct pk_holder *holder);
/* Its anonymous pages, each divided by the processes that have it. 0 if that is not known. */
uint64_t pk_holder_anonymous_share(const struct pk_holder *holder);
/* For a process that is gone, and may have left its pages to kin: it counts for nothing from now on. */
void pk_holder_empty(struct pk_holder *holder);
/* Updates the areas and the pages. On failure they stay as they were. */
bool pk_holder_scan(struct pk_holder *holder, struct pk_map *module_bytes);
/* Sets `counted`. `claims` has the pages that older processes count, and gets this one's; NULL if there are none. */
void pk_holder_count(struct pk_holder *holder, struct pk_map *claims);
/* Writes how the counted pages and their areas have changed. False if they have not. */
bool pk_holder_write(struct pk_holder *holder, struct pk_stream *stream);
void pk_holder_free(struct pk_holder *holder);

#endif
