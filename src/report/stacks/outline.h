/* The heaviest part of a call tree, as lines in reading order. */
#ifndef PK_REPORT_STACKS_OUTLINE_H
#define PK_REPORT_STACKS_OUTLINE_H

#include "report/stacks/versus.h"

struct pk_outline_line {
    const char *name;
    uint32_t depth; /* from 0 */
    bool inlined;
    pk_weight self, cum;
    struct pk_base_figures base;
};

struct pk_outline {
    const struct pk_selection *selection;
    bool inverted;
    struct pk_calltree calltree; /* owns the names */
    PK_VEC(struct pk_outline_line) lines;
    bool is_cut; /* whether nodes were left out */
};

struct pk_outline_options {
    uint64_t limit, depth; /* lines and levels; 0 for all */
    bool inverted;
};

/* On failure too, release `out` with pk_outline_fini. */
PK_MUST_USE bool pk_outline_build(const struct pk_selection *selection, struct pk_outline_options options,
                                  struct pk_outline *out, struct pk_error *err);
void pk_outline_fini(struct pk_outline *outline);

/* The steps of that, for a caller with its own `calltree`. First: the weight below which it need not be inverted. */
pk_weight pk_outline_least(const struct pk_selection *selection, struct pk_outline_options options);
/* If the tree has a base, the lines are those that changed most. `changes` is by node, or NULL. */
PK_MUST_USE bool pk_outline_choose_lines(struct pk_outline *outline, const uint8_t *changes,
                                         struct pk_outline_options options, struct pk_error *err);

#endif
