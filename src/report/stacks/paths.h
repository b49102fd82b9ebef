/* Whole stacks as names, such as "main;parse;read". Spelled out they can fill hundreds of megabytes, so they are told
 * apart and put in order as a tree. */
#ifndef PK_REPORT_STACKS_PATHS_H
#define PK_REPORT_STACKS_PATHS_H

#include "report/stacks/calltree.h"

/* A node for each spelling: a frame's name is split at any semicolons of its own. */
struct pk_paths {
    struct pk_strtab pieces;
    struct pk_tree tree; /* keys are ids in `pieces` */
};

/* Takes the call tree's names, and fills `nodes`, by node of the call tree, with those of `out`. On failure too,
 * release `out` with pk_paths_fini. */
PK_MUST_USE bool pk_paths_build(struct pk_calltree *calltree, uint32_t *nodes, struct pk_paths *out,
                                struct pk_error *err);
/* Fills `ranks`, by node, with numbers that order as strcmp orders the spellings. */
PK_MUST_USE bool pk_paths_rank(const struct pk_paths *paths, uint32_t *ranks, struct pk_error *err);
void pk_paths_fini(struct pk_paths *paths);

/* Spells a node, other than the root, of any tree whose keys are ids in `names`. */
void pk_path_write(struct pk_out *out, const struct pk_tree *tree, const struct pk_strtab *names, uint32_t leaf);

#endif
