/* Two runs compared: the change in the total and in each row, what can be concluded from it, and where it lies. */
#ifndef PK_REPORT_DIFF_RESULT_H
#define PK_REPORT_DIFF_RESULT_H

#include "report/diff/sides.h"
#include "report/stacks/paths.h"

enum pk_verdict { PK_INCONCLUSIVE, PK_UNCHANGED, PK_REGRESSED, PK_IMPROVED };
enum pk_row_status { PK_ROW_SAME, PK_ROW_CHANGED, PK_ROW_NEW, PK_ROW_GONE };
enum pk_gate { PK_GATE_NONE, PK_GATE_PASSED, PK_GATE_FAILED, PK_GATE_UNDECIDED };

/* Why a row is not flagged, although its interval excludes zero. */
enum pk_row_reason { PK_REASON_NONE, PK_REASON_MOVED, PK_REASON_SMALL };

extern const char *const pk_reason_names[3]; /* the first is NULL */
extern const char *const pk_verdict_names[4];
extern const char *const pk_row_status_names[4];
extern const char *const pk_gate_names[4];

struct pk_diff_row {
    const char *name;                /* of a whole stack: only its last part, until pk_diff_spell_rows */
    uint32_t path, rank;             /* of a whole stack: its node of `paths`, and its place by name; otherwise 0 */
    pk_weight self[2], cum[2];       /* by PK_SIDE_NEW and PK_SIDE_BASE */
    pk_weight moved;                 /* the part of the change in `self` that a caller or a callee gave or took */
    uint32_t partner;                /* while rows are by id: the row that it exchanged most with */
    struct pk_interval interval;     /* of the change in `self`. All the rows' intervals hold together. */
    struct pk_interval cum_interval; /* unknown for whole stacks, and for frames combined with labels */
    enum pk_row_status status;
    enum pk_verdict verdict, cum_verdict;
    enum pk_row_reason reason, cum_reason;
    bool cum_moved;    /* the same work as before, under another function */
    bool is_own;       /* the user's code, and no library's */
    uint32_t depth;    /* of the deepest of its outermost calls */
    enum pk_gate gate; /* with `each_row` */
};

struct pk_diff {
    pk_weight delta;
    const struct pk_diff_pair *pair; /* has the totals, the measure and the unit */
    struct pk_interval interval;
    enum pk_verdict verdict;
    bool equal; /* no row differs */

    pk_weight limit; /* the size of change that matters: that of the gate, else 5% of the base */
    enum pk_gate total_gate;
    enum pk_gate gate;       /* of the total and, with `each_row`, of the rows */
    uint32_t repeats_needed; /* a side, to settle the gate or else the verdict; 0 if it is settled */

    PK_VEC(struct pk_diff_row) rows; /* by the size of the change in `self`, then by name */
    /* A copy of the row of the last of the user's functions that, with what it calls, has most of a change that
     * stands out from the noise. Without one, its name is NULL. */
    struct pk_diff_row cause;
    /* The deepest call path that has most of the change, from the root, and its part of it. It may be empty. */
    pk_string_list path;
    size_t cause_step; /* one more than the cause's index in `path`, or 0 */
    pk_weight path_delta;
    pk_weight path_base; /* its weight in the base */

    struct pk_notes notes; /* the pair's, and more */
    struct pk_strtab names;
    struct pk_paths paths;
};

/* The whole name. It may be written to `scratch`, and is then good until that changes. */
const char *pk_diff_row_name(const struct pk_diff *diff, const struct pk_diff_row *row, struct pk_out *scratch);

static inline bool pk_verdict_is_change(enum pk_verdict verdict) {
    return verdict == PK_REGRESSED || verdict == PK_IMPROVED;
}

/* New minus base. */
static inline pk_weight pk_diff_delta(const pk_weight sides[2]) {
    return sides[PK_SIDE_NEW] - sides[PK_SIDE_BASE];
}

#endif
