/* Makes a profile of a graph of calls: exact self weights on estimated stacks, and the file's own cumulative figures.
 */
#ifndef PK_INGEST_CALLS_FIGURES_H
#define PK_INGEST_CALLS_FIGURES_H

#include "ingest/calls/graph.h"

/* Afterwards the graph is only good for pk_callgraph_fini. */
PK_MUST_USE bool pk_callgraph_finish(struct pk_callgraph *graph, struct pk_error *err);

#endif
