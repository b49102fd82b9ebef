/* For a format that holds calls and no stacks. The importer lists functions, their own costs and their calls.
 *
 * A cost has a weight in each column. Zero the graph, set `run`, and add all the columns before any function. */
#ifndef PK_INGEST_CALLS_GRAPH_H
#define PK_INGEST_CALLS_GRAPH_H

#include "model/run.h"

struct pk_callgraph_function {
    struct pk_frame frame; /* the importer may fill it in at any time */
    bool is_inner; /* the deeper levels of a recursion, whose outermost level is another function of this name */
    bool has_cum;  /* the file gives `cum`, for column 0 */
    int64_t cum;
    int64_t calls; /* how often it was called */
};

/* A line's own cost, or with a callee that of its calls, all that they call included. */
struct pk_callgraph_cost {
    uint32_t function, callee;
    pk_string_id file;
    uint32_t line;
};

struct pk_callgraph {
    struct pk_run *run;
    pk_labels_id labels;       /* set directly: those of every sample */
    PK_VEC(uint32_t) measures; /* by column */
    bool has_counts;           /* set directly: the calls were counted, and feed the measure `calls` */
    bool parts_recursion;      /* set directly: only an inner function can be nested in itself */
    PK_VEC(struct pk_callgraph_function) functions; /* from 1 */
    PK_VEC(struct pk_callgraph_cost) costs;
    PK_VEC(int64_t) weights; /* for each cost, its columns and then its number of calls */
    struct pk_index index;
};

PK_MUST_USE bool pk_callgraph_add_column(struct pk_callgraph *graph, const char *name, const char *unit,
                                         enum pk_accuracy accuracy, struct pk_error *err);
PK_MUST_USE bool pk_callgraph_add_function(struct pk_callgraph *graph, struct pk_callgraph_function function,
                                           uint32_t *id, struct pk_error *err);
/* The index of a cost, which is added if it is new. */
PK_MUST_USE bool pk_callgraph_cost(struct pk_callgraph *graph, struct pk_callgraph_cost cost, uint32_t *index,
                                   struct pk_error *err);
void pk_callgraph_fini(struct pk_callgraph *graph);

static inline int64_t *pk_callgraph_weights(const struct pk_callgraph *graph, size_t cost) {
    return &graph->weights.items[cost * (graph->measures.count + 1)];
}

/* Where a call's weights have their number. */
static inline size_t pk_callgraph_count_column(const struct pk_callgraph *graph) {
    return graph->measures.count;
}

PK_MUST_USE static inline bool pk_callgraph_add(int64_t *sum, uint64_t more, struct pk_error *err) {
    return !__builtin_add_overflow(*sum, more, sum) || pk_fail(err, PK_E_LIMIT, "a cost would overflow 64 bits");
}

#endif
