/* All that the HTML report knows of one run: its stacks, and each measure by stack, labels and slice of time. The page
 * only filters and sums these. Stacks, frames and sets of labels are renumbered, so that only those in use are sent. */
#ifndef PK_REPORT_PAGE_PAGE_H
#define PK_REPORT_PAGE_PAGE_H

#include "report/query/group.h"
#include "report/summary.h"
#include "report/time/slices.h"
#include "report/time/timeline.h"

#define PK_PAGE_DROPPED_NAME "[smaller stacks]"

/* The frames of the root and of the nodes that stand for dropped stacks. The run's own follow. */
enum { PK_PAGE_NO_FRAME, PK_PAGE_DROPPED_FRAME, PK_PAGE_FIRST_FRAME };

struct pk_page_entry {
    pk_weight weight; /* not divided by the selection's `divisor` */
    uint32_t slice, stack, labels;
};

typedef PK_VEC(struct pk_page_entry) pk_page_entries;

/* The last two are the parts of enum pk_slice_part. */
enum pk_page_part { PK_PAGE_WHOLE, PK_PAGE_SUMS, PK_PAGE_RISES, PK_PAGE_PARTS };

/* How a window's figures come from the slices. */
enum pk_page_kind {
    PK_PAGE_TIMELESS, /* they do not */
    PK_PAGE_FLOW,     /* the sum of the window's slices */
    PK_PAGE_DUMP,     /* its last slice alone */
    PK_PAGE_LEVEL,    /* the sum of all slices up to its end */
    PK_PAGE_PEAK,     /* from those of `live`, at its highest moment */
    PK_PAGE_GROWTH,   /* from those of `live`, summed over it */
};

struct pk_page_measure {
    struct pk_selection selection; /* of the whole, without its items */
    enum pk_page_kind kind;
    pk_page_entries parts[PK_PAGE_PARTS]; /* ordered by slice, stack and labels, which no two share */
};

struct pk_page_group {
    const char *name;
    bool by_label;
    uint32_t *keys; /* ids in the page's `names`: by set of labels, or by frame */
};

struct pk_page_node {
    uint32_t depth, frame;
};

struct pk_page {
    const struct pk_run *run;
    const char *measure, *group; /* to show first */
    struct pk_summary summary;
    struct pk_notes notes; /* what was dropped */

    PK_VEC(struct pk_page_measure) measures;
    PK_VEC(struct pk_page_node) nodes; /* the stacks, depth first; node 0 is the root */
    PK_VEC(pk_frame_id) frames;        /* the run's, or 0 below PK_PAGE_FIRST_FRAME */
    PK_VEC(pk_labels_id) label_sets;   /* the run's */
    PK_VEC(struct pk_page_group) groups;
    struct pk_strtab group_names, names;

    pk_edges edges; /* empty if the run has no time */
    const char *time_unit;
    pk_weight *heights;          /* by slice: the highest unfiltered `live`, which places the peak; or NULL */
    struct pk_timeline readings; /* only its counters, marks and notes */
};

/* The steps of pk_page_build. */

/* Fills `edges`, `heights`, `readings`, and each measure's kind and slices. */
PK_MUST_USE bool pk_page_slice(struct pk_page *page, struct pk_run *run, const struct pk_query *query,
                               struct pk_error *err);
/* Fills `nodes`, `frames` and `label_sets`, and moves the entries from the run's ids to theirs. */
PK_MUST_USE bool pk_page_renumber(struct pk_page *page, size_t most_nodes, struct pk_error *err);
/* Orders entries, adds up those of one slice, stack and set of labels, and removes those that weigh nothing. */
PK_MUST_USE bool pk_page_merge(pk_page_entries *entries, struct pk_error *err);

#endif
