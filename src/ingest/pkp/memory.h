/* The part of the .pkp importer that knows where memory lies. */
#ifndef PK_INGEST_PKP_MEMORY_H
#define PK_INGEST_PKP_MEMORY_H

#include "base/containers/extents.h"
#include "ingest/pkp/pkp.h"
#include "model/events/levels.h"

enum { PKP_ADDRESS_BITS = 48 };
#define PKP_ADDRESS_MASK ((UINT64_C(1) << PKP_ADDRESS_BITS) - 1)

/* A stack that has mapped memory. */
struct pkp_mapping_site {
    pk_stack_id stack;
    pk_labels_id labels;
    uint64_t caller;
    bool by_allocator;
};

struct pkp_area {
    enum pkp_area_kind kind;
    pk_string_id name;
};

struct pkp_page_word {
    uint64_t index, mask;
};

struct pkp_placed_block {
    uint64_t address;
    struct pk_block block;
};

/* Which blocks pinned free memory at one look. */
struct pkp_pins {
    struct pk_level_cells cells;
    int64_t bytes, free_bytes, time_ns;
};

/* The memory of one image. */
struct pkp_space {
    pk_labels_id labels; /* of the process */
    bool is_watched, is_searched;
    bool is_blind;       /* its heap has blocks that were not seen to begin, so the rest of that need not be free */
    bool has_news;       /* of pages or mappings, since they were last divided up */
    pk_extents areas;    /* whose values index the import's `areas` */
    pk_extents mappings; /* and `sites`; the time is negative for what a `fork` left it */
    struct pk_map allocator_calls; /* the callers of `mmap` whose mappings have held blocks */
    PK_VEC(struct pkp_placed_block) inherited;

    uint64_t page_bytes, unfound_bytes;
    PK_VEC(struct pkp_page_word) words; /* in no order */
    struct pk_map word_ids;
    struct pk_level_cells held; /* what it has in `resident` now, in whole bytes */
    int64_t missed_bytes;
    double heap_bytes;
    int64_t free_bytes;

    uint64_t looks_left, block_events; /* the latter since the last division, as the next are at it */
    uint64_t divided_blocks, divided_size;
    int64_t divided_ns;

    struct pkp_pins pins; /* on trial */
    int64_t next_pins_ns;
};

struct pkp_memory {
    struct pkp_space *spaces; /* by image */
    PK_VEC(struct pkp_mapping_site) sites;
    PK_VEC(struct pkp_area) areas;
    struct pk_map site_ids, area_ids, row_frames, kind_labels;
    bool has_looks, has_mappings, has_searches, is_wary;
    uint32_t resident_measure, mapped_measure, lost_measure;
    uint32_t command;   /* 1 + its image that was looked at last */
    uint32_t lingering; /* 1 + an image that has ended, and stays in the figures unless another is looked at */

    int64_t resident_bytes, highest_bytes, highest_heap_bytes, missed_bytes; /* the last is of the highest */
    int64_t highest_ns, first_bytes;                                         /* what a running process began with */
    double heap_bytes;
    int64_t free_bytes, used_at_highest; /* of the resident ones: the allocators' free memory, and the rest */
    int64_t most_used_bytes, most_used_ns;
    uint64_t missing_bytes; /* what the images have as missed now */
    bool has_opaque_allocator, has_copies;

    struct pkp_pins pins; /* the most that lasted */

    /* See lost.c. */
    PK_VEC(pk_string_id) suppressions;
    PK_VEC(uint8_t) suppressed_stacks, suppressed_blocks;
    uint64_t suppressed_bytes;
};

/* memory.c */
extern const struct pkp_part pkp_memory_part;
pkp_handler pkp_survey_look, pkp_survey_lost, pkp_replay_fork;
/* `pkp->memory`, made on first use. */
PK_MUST_USE bool pkp_memory_need(struct pkp_import *pkp, struct pk_error *err);

/* Comes before each figure of an image's size. A command that was killed or called `_exit` has no END, and keeps its
 * last figure only until another process has a later one. */
PK_MUST_USE bool pkp_memory_outlive(struct pkp_import *pkp, const struct pkp_stream *stream, struct pk_error *err);

/* blocks.c */
pkp_handler pkp_survey_block_kept, pkp_replay_block, pkp_replay_block_free;
uint64_t pkp_block_id(uint32_t image, uint64_t address);
typedef bool pkp_block_visitor(void *context, uint64_t address, const struct pk_block *block, struct pk_error *err);
/* The image's live blocks that have an address, those from before its `fork` among them. */
PK_MUST_USE bool pkp_blocks_visit(struct pkp_import *pkp, uint32_t image, pkp_block_visitor *visit, void *context,
                                  struct pk_error *err);

/* mappings.c */
pkp_handler pkp_replay_map, pkp_replay_unmap;
PK_MUST_USE bool pkp_mappings_inherit(struct pkp_import *pkp, struct pkp_space *space, const struct pkp_space *parent,
                                      struct pk_error *err);
/* Like its blocks, what a process exits with leaves the timeline and counts in the final figure. */
PK_MUST_USE bool pkp_mappings_end(struct pkp_import *pkp, struct pkp_space *space, int64_t time_ns, bool has_exited,
                                  struct pk_error *err);

/* pages.c */
pkp_handler pkp_replay_area, pkp_replay_pages;
/* How many of these bytes are in RAM. */
uint64_t pkp_resident_in(const struct pkp_space *space, uint64_t start, uint64_t end);

/* resident.c */
pkp_handler pkp_replay_look;
PK_MUST_USE bool pkp_resident_end(struct pkp_import *pkp, struct pkp_space *space, int64_t time_ns,
                                  struct pk_error *err);
/* Whether the address lies where an allocator keeps its blocks and its free memory, and up to where that is so. */
bool pkp_is_allocators(const struct pkp_memory *memory, const struct pkp_space *space, uint64_t address, uint64_t *end);

/* pinning.c */
PK_MUST_USE bool pkp_pins_consider(struct pkp_import *pkp, uint32_t image, int64_t time_ns, int64_t free_bytes,
                                   int64_t used_bytes, struct pk_error *err);
/* Comes first at each look. */
void pkp_pins_confirm(struct pkp_memory *memory, struct pkp_space *space, int64_t time_ns);
PK_MUST_USE bool pkp_pins_finish(struct pkp_import *pkp, struct pk_error *err);

/* lost.c */
pkp_handler pkp_survey_suppression, pkp_replay_lost;
PK_MUST_USE bool pkp_lost_finish(struct pkp_import *pkp, struct pk_error *err);

#endif
