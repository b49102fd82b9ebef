/* The shape of a graph of calls: its cycles, and an order in which callees come before their callers. */
#ifndef PK_INGEST_CALLS_ORDER_H
#define PK_INGEST_CALLS_ORDER_H

#include "ingest/calls/graph.h"

struct pk_callgraph_order {
    struct pk_callgraph_place {
        uint32_t first, end; /* its costs, the heaviest first */
        uint32_t cycle;      /* one of the functions that it reaches and is reached by, the same for them all */
    } * places;              /* by function */
    int64_t *weights;        /* by column, then by cost */
};

/* Renumbers the functions, so that only a call which closes a cycle goes to one of no lower id. The costs are put in
 * that order too, and their weights move to `out`: each column takes several passes, which then read memory in turn.
 * On failure too, release `out`, which must start zeroed. */
PK_MUST_USE bool pk_callgraph_order(struct pk_callgraph *graph, struct pk_callgraph_order *out, struct pk_error *err);
void pk_callgraph_order_fini(struct pk_callgraph_order *order);

#endif
