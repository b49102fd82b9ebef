/* A call graph in Graphviz's DOT language. */
#ifndef PK_RENDER_DRAW_GRAPH_H
#define PK_RENDER_DRAW_GRAPH_H

#include "report/diff/diff.h"
#include "report/stacks/graph.h"

struct pk_graph_spec {
    const struct pk_graph *graph;
    const char *title;          /* or NULL */
    const struct pk_diff *diff; /* if the graph has a base */
    const char *verdict;        /* of `diff`, as a sentence */
    const struct pk_notes *notes;
};

/* A pk_is_own_fn that agrees with the colours. */
bool pk_graph_is_own(const struct pk_calltree *calltree, uint32_t key);

void pk_graph_write_dot(struct pk_out *out, const struct pk_graph_spec *spec);

#endif
