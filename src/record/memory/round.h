/* Shared by watcher.c, which decides when to look at memory, and figures.c, which writes what was seen. */
#ifndef PK_RECORD_MEMORY_ROUND_H
#define PK_RECORD_MEMORY_ROUND_H

#include "record/memory/bell.h"
#include "record/memory/holder.h"

#define MS UINT64_C(1000000)
#define MIB (UINT64_C(1) << 20)

/* Why a process is scanned, the weakest first. Each has a budget: a sum to begin with, and a share of the time. */
enum reason { ROUTINE, HAS_SETTLED, HAS_JUMPED, IS_ASKED, HAS_A_TURN, REASONS };

struct state {
    struct pk_bell bell;
    struct pk_map module_bytes;
    bool writes_pages; /* and not only the rss counter */
    bool must_count;   /* pages may have passed from one process to another */
    bool must_audit;
    uint64_t spent_ns[REASONS], audited_ns;
    uint64_t highest_total;  /* of the rss that was written */
    uint64_t highest_single; /* of the kernel's marks for the processes that have ended */
    enum reason last_reason;
    uint64_t rounds, polled_ns, next_review_ns;
};

/* One turn of the watcher. */
struct round {
    struct pk_watch *watch;
    struct state *state;
    uint64_t now_ns;
    bool is_asked, is_racing;
    uint64_t calm_ns; /* for how long, at the present pace, the total will not move by much */
};

static inline uint64_t distance(uint64_t a, uint64_t b) {
    return a > b ? a - b : b - a;
}

static inline uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t excess(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

static inline bool is_current(const struct pk_holder *holder) {
    return holder->is_scanned && pk_holder_movement(holder) <= holder->now.resident / 200;
}

/* Says that the kernel has counted `highest` bytes, if that is well above all that was written. */
void pk_figures_write_missed_peak(const struct round *round, struct pk_holder *holder, uint64_t highest);
void pk_figures_write_all(struct round *round);
/* For an image that has ended, or at the end of the recording. */
void pk_figures_write_last(const struct round *round, struct pk_holder *holder);

#endif
