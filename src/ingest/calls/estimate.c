/* The weights are treated as a flow. Going up from the callees, each function's need is shared among the calls to it,
 * except those that close a cycle. Going down again, the stacks that arrive at a function are shared among its costs.
 *
 * Sharing in proportion alone would make exponentially many stacks. So that is done only for large parts, and the rest
 * are laid end to end and cut where a cost ends. Each cost then adds at most one stack to those of the large parts. */
#include "ingest/calls/estimate.h"

enum {
    LARGE_PARTS = 20000,   /* a part is large if the total has at most so many of it */
    ROUNDING_PARTS = 1000, /* a function's weight may differ by one part in so many from that of the calls to it */
    NESTING_LOOKBACK = 1000,
};

/* An amount to be shared out in proportion to weights, with nothing lost to rounding. */
struct pool {
    int64_t amount;
    __int128 weights;
};

struct station {
    struct pool outer, inner; /* for the calls from outside its cycle, and from inside */
    int64_t root;             /* with no caller */
    uint32_t arrivals;        /* the newest of a list */
};

struct part {
    int64_t weight;
    uint32_t id, next; /* a stack, or a cost */
};

typedef PK_VEC(struct part) part_list;

struct estimate {
    const struct pk_callgraph *graph;
    const struct pk_callgraph_order *order;
    struct pk_callgraph_step *steps;
    const int64_t *weights;
    size_t column;
    uint32_t measure;
    struct pk_callgraph_sums *sums;
    struct station *stations;
    int64_t *flows; /* by cost */
    int64_t least_large;
    part_list lists, stacks, costs;
};

static int64_t draw(struct pool *pool, __int128 weight) {
    int64_t share =
        weight >= pool->weights || !pool->weights ? pool->amount : (int64_t)(pool->amount * weight / pool->weights);
    pool->amount -= share;
    pool->weights -= weight;
    return share;
}

/* Whether a cost is a call, and closes no cycle. */
static bool leads_down(struct pk_callgraph_cost cost) {
    return cost.callee && cost.callee < cost.function;
}

static struct pool *pool_of(const struct estimate *estimate, struct pk_callgraph_cost call) {
    const struct pk_callgraph_place *places = estimate->order->places;
    struct station *station = &estimate->stations[call.callee];
    return places[call.function].cycle == places[call.callee].cycle ? &station->inner : &station->outer;
}

static void fill_pools(struct estimate *estimate, uint32_t function, int64_t need) {
    const struct pk_callgraph_sums *sums = &estimate->sums[function];
    struct station *station = &estimate->stations[function];
    bool are_counts = estimate->column == pk_callgraph_count_column(estimate->graph);
    __int128 whole = are_counts ? sums->self : sums->cum, uncalled = whole - sums->called;
    uncalled = uncalled <= (are_counts ? 0 : whole / ROUNDING_PARTS) ? 0 : uncalled < INT64_MAX ? uncalled : INT64_MAX;
    __int128 outer = station->outer.weights += uncalled;
    /* Calls from outside a cycle are never nested in each other, so their weights can be trusted. */
    station->outer.amount =
        !station->inner.weights || (!are_counts && need < outer) ? need
        : are_counts ? (int64_t)((double)outer / (double)(outer + station->inner.weights + 1) * (double)(need >> 1) * 2)
                     : (int64_t)outer;
    station->outer.amount = station->outer.amount < need ? station->outer.amount : need;
    station->inner.amount = need - station->outer.amount;
    station->root = draw(&station->outer, uncalled);
}

static void find_flows(struct estimate *estimate) {
    const struct pk_callgraph *graph = estimate->graph;
    int64_t total = 0;
    for (size_t i = 0; i < graph->costs.count; i++) {
        int64_t weight = estimate->weights[i];
        if (weight && leads_down(graph->costs.items[i]))
            pool_of(estimate, graph->costs.items[i])->weights += weight;
        if (weight && !graph->costs.items[i].callee)
            total += estimate->flows[i] = weight;
    }
    estimate->least_large = total / LARGE_PARTS + 1;
    for (uint32_t function = 1; function < graph->functions.count; function++) {
        int64_t need = 0;
        for (uint32_t i = estimate->order->places[function].first; i < estimate->order->places[function].end; i++) {
            int64_t weight = estimate->weights[i];
            if (weight && leads_down(graph->costs.items[i]))
                estimate->flows[i] = draw(pool_of(estimate, graph->costs.items[i]), weight);
            need += estimate->flows[i];
        }
        fill_pools(estimate, function, need);
    }
}

static bool arrive(struct estimate *estimate, uint32_t function, pk_stack_id stack, int64_t weight,
                   struct pk_error *err) {
    struct part part = {weight, stack, estimate->stations[function].arrivals};
    estimate->stations[function].arrivals = (uint32_t)estimate->lists.count;
    return pk_vec_push(&estimate->lists, part, err);
}

static bool has_name(const struct pk_run *run, pk_stack_id stack, pk_string_id name) {
    for (size_t up = 0; stack && pk_run_leaf(run, stack)->function != name; up++)
        stack = up < NESTING_LOOKBACK ? pk_run_parent(run, stack) : 0;
    return stack != 0;
}

static bool move(struct estimate *estimate, struct part *from, struct part *to, int64_t weight, struct pk_error *err) {
    struct pk_run *run = estimate->graph->run;
    uint32_t callee = estimate->graph->costs.items[to->id].callee;
    struct pk_callgraph_step *step = &estimate->steps[to->id];
    from->weight -= weight;
    to->weight -= weight;
    if (!step->stack || step->from != from->id) {
        step->stack = step->from = from->id;
        if (!pk_run_push(run, &step->stack, step->frame, err) ||
            (!callee && !pk_run_sample(run, step->stack, estimate->graph->labels, &step->sample, err)))
            return false;
        step->is_nested = callee && estimate->sums[callee].has_namesake &&
                          has_name(run, step->stack, estimate->graph->functions.items[callee].frame.function);
    }
    if (step->is_nested)
        estimate->sums[callee].nested += weight;
    return callee ? arrive(estimate, callee, step->stack, weight, err)
                  : pk_run_add(run, step->sample, estimate->measure, pk_weight_of(weight), PK_NO_NOISE, err);
}

static int compare_ids(const void *left, const void *right) {
    return PK_ORDER(((const struct part *)left)->id, ((const struct part *)right)->id);
}

static bool gather(struct estimate *estimate, uint32_t function, struct pk_error *err) {
    part_list *stacks = &estimate->stacks;
    stacks->count = estimate->costs.count = 0;
    for (uint32_t at = estimate->stations[function].arrivals; at; at = estimate->lists.items[at].next)
        if (!pk_vec_push(stacks, estimate->lists.items[at], err))
            return false;
    pk_vec_sort(stacks, compare_ids);
    size_t kept = 0;
    for (size_t i = 0; i < stacks->count; i++) {
        if (kept && stacks->items[kept - 1].id == stacks->items[i].id)
            stacks->items[kept - 1].weight += stacks->items[i].weight;
        else
            stacks->items[kept++] = stacks->items[i];
    }
    stacks->count = kept;
    for (uint32_t at = estimate->order->places[function].first; at < estimate->order->places[function].end; at++) {
        struct part cost = {.weight = estimate->flows[at], .id = at};
        if (cost.weight && !pk_vec_push(&estimate->costs, cost, err))
            return false;
    }
    return true;
}

static bool share_large(struct estimate *estimate, struct pk_error *err) {
    __int128 need = 0;
    for (size_t i = 0; i < estimate->stacks.count; i++)
        need += estimate->stacks.items[i].weight;
    for (size_t i = 0; need && i < estimate->stacks.count; i++) {
        __int128 whole = estimate->stacks.items[i].weight, least = estimate->least_large * need;
        for (size_t k = 0; whole >= estimate->least_large && k < estimate->costs.count; k++) {
            __int128 scaled = whole * estimate->flows[estimate->costs.items[k].id];
            if (scaled >= least &&
                !move(estimate, &estimate->stacks.items[i], &estimate->costs.items[k], (int64_t)(scaled / need), err))
                return false;
        }
    }
    return true;
}

static bool share_rest(struct estimate *estimate, struct pk_error *err) {
    for (size_t i = 0, k = 0; i < estimate->stacks.count && k < estimate->costs.count;) {
        struct part *from = &estimate->stacks.items[i], *to = &estimate->costs.items[k];
        int64_t weight = from->weight < to->weight ? from->weight : to->weight;
        if (weight && !move(estimate, from, to, weight, err))
            return false;
        i += !from->weight;
        k += !to->weight;
    }
    return true;
}

static bool pour(struct estimate *estimate, uint32_t function, struct pk_error *err) {
    int64_t root = estimate->stations[function].root;
    if ((root && !arrive(estimate, function, 0, root, err)) || !gather(estimate, function, err))
        return false;
    return (estimate->stacks.count < 2 || share_large(estimate, err)) && share_rest(estimate, err);
}

bool pk_callgraph_estimate(const struct pk_callgraph *graph, const struct pk_callgraph_order *order,
                           struct pk_callgraph_step *steps, size_t column, uint32_t measure,
                           struct pk_callgraph_sums *sums, struct pk_error *err) {
    struct estimate estimate = {graph,  order,   steps,       order->weights + column * graph->costs.count,
                                column, measure, .sums = sums};
    bool ok = pk_array_new(estimate.stations, graph->functions.count, err) &&
              pk_array_new(estimate.flows, graph->costs.count, err) && pk_vec_extend(&estimate.lists, 1, err);
    if (ok)
        find_flows(&estimate);
    for (uint32_t function = (uint32_t)graph->functions.count - 1; ok && function; function--)
        ok = pour(&estimate, function, err);
    free(estimate.stations);
    free(estimate.flows);
    pk_vec_free(&estimate.lists);
    pk_vec_free(&estimate.stacks);
    pk_vec_free(&estimate.costs);
    return ok;
}
