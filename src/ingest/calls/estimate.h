/* Stacks for one column of a graph of calls. Self weights are kept exactly, and where the graph has no cycle so is the
 * weight of every call. What the file cannot tell is which of a function's callers caused which of its costs. */
#ifndef PK_INGEST_CALLS_ESTIMATE_H
#define PK_INGEST_CALLS_ESTIMATE_H

#include "ingest/calls/order.h"

/* What one function weighs in one column. Sums of calls may count a recursion many times over, hence the width. */
struct pk_callgraph_sums {
    __int128 self, cum;
    __int128 called; /* by others */
    __int128 nested; /* set by pk_callgraph_estimate: the part of `cum` that lies under another function of its name */
    bool has_namesake; /* whether that is wanted */
};

/* A cost's frame, and where it last led. Most costs have the same stack in every column, which saves looking it up. */
struct pk_callgraph_step {
    pk_frame_id frame;
    pk_stack_id from, stack;
    uint32_t sample;
    bool is_nested; /* the callee's name is in `stack` already */
};

/* Adds the samples. `steps` is by cost and `sums` by function, and the self weights add up within 64 bits. */
PK_MUST_USE bool pk_callgraph_estimate(const struct pk_callgraph *graph, const struct pk_callgraph_order *order,
                                       struct pk_callgraph_step *steps, size_t column, uint32_t measure,
                                       struct pk_callgraph_sums *sums, struct pk_error *err);

#endif
