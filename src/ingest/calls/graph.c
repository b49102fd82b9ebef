#include "ingest/calls/graph.h"

bool pk_callgraph_add_column(struct pk_callgraph *graph, const char *name, const char *unit, enum pk_accuracy accuracy,
                             struct pk_error *err) {
    uint32_t measure;
    if (!pk_run_measure(graph->run, name, unit, accuracy, &measure, err))
        return false;
    for (size_t i = 0; i < graph->measures.count; i++)
        if (graph->measures.items[i] == measure)
            return pk_fail(err, PK_E_FORMAT, "it has '%s' twice", name);
    if (!graph->run->default_measure)
        graph->run->default_measure = graph->run->measures.items[measure].name;
    return pk_vec_push(&graph->measures, measure, err);
}

bool pk_callgraph_add_function(struct pk_callgraph *graph, struct pk_callgraph_function function, uint32_t *id,
                               struct pk_error *err) {
    if (graph->functions.count > PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u functions, which is the limit", PK_MAX_FRAMES);
    if (!pk_vec_extend(&graph->functions, 1, err))
        return false;
    *id = (uint32_t)graph->functions.count;
    return pk_vec_push(&graph->functions, function, err);
}

bool pk_callgraph_cost(struct pk_callgraph *graph, struct pk_callgraph_cost cost, uint32_t *index,
                       struct pk_error *err) {
    uint32_t hash = pk_hash_bytes(&cost, sizeof cost), id;
    struct pk_probe probe = pk_index_probe(&graph->index, hash);
    while ((id = pk_index_next(&graph->index, &probe)))
        if (memcmp(&graph->costs.items[ *index = id - 1], &cost, sizeof cost) == 0)
            return true;
    *index = (uint32_t)graph->costs.count;
    size_t weights = graph->weights.count + graph->measures.count + 1;
    if (weights > PK_MAX_SLURP_BYTES / sizeof(int64_t))
        return pk_fail(err, PK_E_LIMIT, "the costs of its lines and calls take more than %zu MiB, which is the limit",
                       PK_MAX_SLURP_BYTES >> 20);
    return pk_vec_push(&graph->costs, cost, err) && pk_vec_extend(&graph->weights, weights, err) &&
           pk_index_add(&graph->index, hash, *index + 1, err);
}

void pk_callgraph_fini(struct pk_callgraph *graph) {
    pk_vec_free(&graph->measures);
    pk_vec_free(&graph->functions);
    pk_vec_free(&graph->costs);
    pk_vec_free(&graph->weights);
    pk_index_fini(&graph->index);
}
