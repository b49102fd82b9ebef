/* The reports behind one query of the browser. Each is built when a view first needs it. */
#ifndef PK_TUI_ANSWERS_H
#define PK_TUI_ANSWERS_H

#include "report/diff/diff.h"
#include "report/query/select.h"
#include "tui/tree.h"

/* What is browsed. */
struct pk_tui_runs {
    struct pk_run *run, *base; /* `base` may be NULL */
    struct pk_diff_options scale;
};

struct pk_answers {
    bool has_base;
    struct pk_run *unmatched_base; /* until its lines have the numbers of the new run */
    struct pk_diff_pair pair;      /* without a base, only its new side is set */
    struct pk_diff diff;
    struct pk_out headline;      /* the total or, with a base, the verdict */
    struct pk_tui_tree trees[2]; /* from the root, and inverted */
};

/* Sets `*out` only on success. The runs must outlive it. */
PK_MUST_USE bool pk_answers_new(const struct pk_tui_runs *runs, const struct pk_query *query, struct pk_answers **out,
                                struct pk_error *err);
void pk_answers_free(struct pk_answers *answers);
PK_MUST_USE bool pk_answers_tree(struct pk_answers *answers, bool inverted, struct pk_tui_tree **out,
                                 struct pk_error *err);

/* Before lines are compared. */
PK_MUST_USE bool pk_answers_match_lines(struct pk_answers *answers, struct pk_error *err);

static inline const struct pk_selection *pk_answers_selection(const struct pk_answers *answers) {
    return &answers->pair.sides[PK_SIDE_NEW];
}

static inline const struct pk_notes *pk_answers_notes(const struct pk_answers *answers) {
    return answers->has_base ? &answers->diff.notes : &pk_answers_selection(answers)->notes;
}

#endif
