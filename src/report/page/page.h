/* All that the HTML report knows of one run: its stacks, and each measure by stack, labels and slice of time. The page
 * only filters and sums these. Stacks, frames and sets of labels are renumbered, so that only those in use are sent. */
#ifndef PK_REPORT_PAGE_PAGE_H
#define PK_REPORT_PAGE_PAGE_H

#include "report/query/group.h"
#include "report/stacks/annotation.h"
#include "report/summary.h"
#include "report/time/slices.h"
#include "report/time/timeline.h"

#define PK_PAGE_DROPPED_NAME "[smaller stacks]"

/* The frames of the root and of the nodes that stand for dropped stacks. The run's own follow, and the first of those
 * is the one for stacks outside a root. */
enum { PK_PAGE_NO_FRAME, PK_PAGE_DROPPED_FRAME, PK_PAGE_FIRST_FRAME };

struct pk_page_entry {
    pk_weight weight; /* not divided by the selection's `divisor` */
    uint32_t slice, stack, labels;
};

typedef PK_VEC(struct pk_page_entry) pk_page_entries;

enum pk_page_part {
    PK_PAGE_WHOLE,
    PK_PAGE_SUMS, /* this and the next are the parts of enum pk_slice_part */
    PK_PAGE_RISES,
    PK_PAGE_SCALED, /* the whole as a comparison has it, if that is scaled */
    PK_PAGE_PARTS
};

/* How a window's figures come from the slices. */
enum pk_page_kind {
    PK_PAGE_TIMELESS, /* they do not */
    PK_PAGE_FLOW,     /* the sum of the window's slices */
    PK_PAGE_DUMP,     /* its last slice alone */
    PK_PAGE_LEVEL,    /* the sum of all slices up to its end */
    PK_PAGE_PEAK,     /* from those of its source, at its highest moment */
    PK_PAGE_GROWTH,   /* from those of its source, summed over it */
};

/* A pk_call_figure whose ends are ids in the page's `names`. */
struct pk_page_call {
    uint32_t caller, callee;
    pk_weight weight;
};

struct pk_page_measure {
    struct pk_selection selection; /* of the whole, without its items */
    enum pk_page_kind kind;
    const char *source; /* the measure whose slices stand for it, often itself; NULL if it has no time */
    pk_weight *heights; /* of a level, by slice: its highest total before the filters, which places the peak */
    pk_page_entries parts[PK_PAGE_PARTS]; /* ordered by slice, stack and labels, which no two share */
    PK_VEC(struct pk_page_call) calls;    /* if the selection's are whole */
};

struct pk_page_group {
    const char *name;
    bool by_label;
    uint32_t *keys; /* ids in the page's `names`: by set of labels, or by frame */
};

struct pk_page_node {
    uint32_t depth, frame;
};

struct pk_page_scaled {
    const char *measure;
    pk_page_entries entries; /* with the run's ids */
};

struct pk_page_options {
    size_t most_nodes; /* beyond it, the lightest are folded into PK_PAGE_DROPPED_NAME */
    bool has_source;
    pk_string_list source_dirs;
    PK_VEC(struct pk_page_scaled) scaled;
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
    bool has_snapshots;          /* each slice holds one, at its start, as it would hold a dump of a series */
    struct pk_timeline readings; /* only its counters, marks and notes */

    pk_frame_id outside;         /* the run's frame PK_OUTSIDE_ROOT_NAME */
    struct pk_annotation source; /* the text of the frames' lines and of those around, if it was asked for */
};

/* NULL if the page does not have it. */
static inline struct pk_page_measure *pk_page_measure(const struct pk_page *page, const char *name) {
    for (size_t i = 0; i < page->measures.count; i++)
        if (strcmp(page->measures.items[i].selection.measure, name) == 0)
            return &page->measures.items[i];
    return NULL;
}

/* The steps of pk_page_build. */

/* Fills `edges`, `readings`, and each measure's kind, source, heights and slices. */
PK_MUST_USE bool pk_page_slice(struct pk_page *page, struct pk_run *run, const struct pk_query *query,
                               struct pk_error *err);
/* Fills `nodes`, `frames` and `label_sets`, and moves the entries from the run's ids to theirs. */
PK_MUST_USE bool pk_page_renumber(struct pk_page *page, size_t most_nodes, struct pk_error *err);
/* Fills `source`, from the files in `folders` or at the frames' paths. */
PK_MUST_USE bool pk_page_read_source(struct pk_page *page, const pk_string_list *folders, struct pk_error *err);
/* Orders entries, adds up those of one slice, stack and set of labels, and removes those that weigh nothing. */
PK_MUST_USE bool pk_page_merge(pk_page_entries *entries, struct pk_error *err);

#endif
