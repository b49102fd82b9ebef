/* Tarjan's search for strongly connected components. It follows the heaviest call first, so that the calls which are
 * found to close a cycle tend to be the light ones. */
#include "ingest/calls/order.h"

struct place {
    uint32_t first, end; /* in `costs` */
    uint32_t rank, cycle, visit, low;
};

struct search {
    const struct pk_callgraph *graph;
    struct place *places;            /* by function */
    uint32_t *costs, *functions;     /* by function and the heaviest first; by rank, from 1 */
    uint32_t *path, *next, *pending; /* `next` is by function; `pending` are those without a cycle yet */
    uint32_t visits, ranks, pending_count;
};

static int compare_costs(const void *left, const void *right, void *graph) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = PK_ORDER(*pk_callgraph_weights(graph, b), *pk_callgraph_weights(graph, a));
    return order ? order : PK_ORDER(a, b);
}

static void list_costs(const struct search *search) {
    const struct pk_callgraph *graph = search->graph;
    struct place *places = search->places;
    for (size_t i = 0; i < graph->costs.count; i++)
        places[graph->costs.items[i].function].end++;
    for (uint32_t function = 1, used = 0; function < graph->functions.count; function++) {
        places[function].first = used;
        used += places[function].end;
        places[function].end = places[function].first;
    }
    for (uint32_t i = 0; i < graph->costs.count; i++)
        search->costs[places[graph->costs.items[i].function].end++] = i;
    for (uint32_t function = 1; function < graph->functions.count; function++)
        qsort_r(search->costs + places[function].first, places[function].end - places[function].first,
                sizeof *search->costs, compare_costs, (void *)graph);
}

static uint32_t enter(struct search *search, uint32_t function) {
    struct place *place = &search->places[function];
    place->visit = place->low = ++search->visits;
    search->next[function] = place->first;
    search->pending[search->pending_count++] = function;
    return function;
}

static void leave(struct search *search, uint32_t function) {
    struct place *places = search->places;
    search->functions[places[function].rank = ++search->ranks] = function;
    while (places[function].low == places[function].visit && !places[function].cycle)
        places[search->pending[--search->pending_count]].cycle = function;
}

static void search_from(struct search *search, uint32_t root) {
    struct place *places = search->places;
    size_t depth = 0;
    search->path[depth++] = enter(search, root);
    while (depth) {
        uint32_t function = search->path[depth - 1];
        if (search->next[function] == places[function].end) {
            leave(search, function);
            depth--;
            continue;
        }
        uint32_t callee = search->graph->costs.items[search->costs[search->next[function]]].callee;
        if (callee && !places[callee].visit) {
            search->path[depth++] = enter(search, callee);
            continue;
        }
        if (callee && !places[callee].cycle && places[callee].low < places[function].low)
            places[function].low = places[callee].low;
        search->next[function]++;
    }
}

static bool renumber(const struct search *search, struct pk_callgraph *graph, struct pk_callgraph_order *out,
                     struct pk_error *err) {
    const struct place *places = search->places;
    size_t columns = graph->measures.count + 1, count = graph->costs.count;
    struct pk_callgraph_function *functions = NULL;
    struct pk_callgraph_cost *costs = NULL;
    bool ok = pk_array_new(functions, graph->functions.count, err) && pk_array_new(costs, count, err) &&
              pk_array_new(out->places, graph->functions.count, err) &&
              pk_array_new(out->weights, columns * count, err);
    for (uint32_t id = 1, used = 0; ok && id < graph->functions.count; id++) {
        struct place place = places[search->functions[id]];
        functions[id] = graph->functions.items[search->functions[id]];
        out->places[id] = (struct pk_callgraph_place){used, used + place.end - place.first, places[place.cycle].rank};
        for (uint32_t at = place.first; at < place.end; at++, used++) {
            costs[used] = graph->costs.items[search->costs[at]];
            costs[used].function = id;
            costs[used].callee = places[costs[used].callee].rank;
            for (size_t column = 0; column < columns; column++)
                out->weights[column * count + used] = pk_callgraph_weights(graph, search->costs[at])[column];
        }
    }
    if (ok && count)
        memcpy(graph->costs.items, costs, count * sizeof *costs);
    if (ok)
        memcpy(graph->functions.items, functions, graph->functions.count * sizeof *functions);
    pk_vec_free(&graph->weights);
    free(functions);
    free(costs);
    return ok;
}

bool pk_callgraph_order(struct pk_callgraph *graph, struct pk_callgraph_order *out, struct pk_error *err) {
    size_t count = graph->functions.count;
    struct search search = {.graph = graph};
    int64_t *callers = NULL; /* by function: the calls to it that the file lists */
    bool ok = pk_array_new(search.costs, graph->costs.count, err) && pk_array_new(search.functions, count, err) &&
              pk_array_new(search.places, count, err) && pk_array_new(search.path, count, err) &&
              pk_array_new(search.next, count, err) && pk_array_new(search.pending, count, err) &&
              pk_array_new(callers, count, err);
    if (ok)
        list_costs(&search);
    for (size_t i = 0; ok && i < graph->costs.count; i++) {
        int64_t calls = pk_callgraph_weights(graph, i)[pk_callgraph_count_column(graph)];
        if (graph->costs.items[i].callee)
            ok = pk_callgraph_add(&callers[graph->costs.items[i].callee], calls ? (uint64_t)calls : 1, err);
    }
    /* First from where the program starts, which may lie in a cycle. */
    for (int pass = 0; pass < 2; pass++)
        for (uint32_t function = 1; ok && function < count; function++)
            if (!search.places[function].visit &&
                (pass || !callers[function] || callers[function] < graph->functions.items[function].calls))
                search_from(&search, function);
    ok = ok && renumber(&search, graph, out, err);
    free(callers);
    free(search.places);
    free(search.costs);
    free(search.functions);
    free(search.path);
    free(search.next);
    free(search.pending);
    return ok;
}

void pk_callgraph_order_fini(struct pk_callgraph_order *order) {
    free(order->weights);
    free(order->places);
}
