/* The shape of a graph of calls: its cycles, and an order in which callees come before their callers. */
#ifndef PK_INGEST_CALLS_ORDER_H
#define PK_INGEST_CALLS_ORDER_H

#include "ingest/calls/graph.h"

struct pk_callgraph_order {
    uint32_t *costs;     /* all, by function, and the heaviest first */
    uint32_t *functions; /* all, callees first */
    struct pk_callgraph_place {
        uint32_t first, end; /* in `costs` */
        uint32_t rank;       /* in `functions`. A call to one of no lower rank closes a cycle. */
        uint32_t cycle;      /* one of the functions that it reaches and is reached by, the same for them all */
        uint32_t visit, low;
    } * places; /* by function */
};

/* On failure too, release `out`, which must start zeroed. */
PK_MUST_USE bool pk_callgraph_order(const struct pk_callgraph *graph, struct pk_callgraph_order *out,
                                    struct pk_error *err);
void pk_callgraph_order_fini(struct pk_callgraph_order *order);

#endif
