/* Works out the figures that a graph of calls gives exactly. Reports go by a function's name, so the
 * first function of each name, its head, stands for the others. */
#include "ingest/calls/figures.h"

#include "base/containers/map.h"
#include "ingest/calls/estimate.h"
#include "model/calls.h"

static const struct pk_note_kind cycles_note = {
    PK_CALLS_CYCLES_NOTE, PK_NOTE_CAUTION,
    "{count} functions call each other in cycles, and the file does not tell their outer calls from the inner ones. "
    "Their cumulative figures are upper bounds.",
    NULL};

/* The calls from one name to another. */
struct pair {
    uint32_t caller, callee; /* heads */
    __int128 plain, nested;
};

struct named {
    pk_frame_id frame;
    uint32_t head, outer_count;  /* the second counts, at a head, the functions of its name that are not inner */
    __int128 self, cum, largest; /* at a head */
    __int128 cycle;              /* at the function that stands for a cycle: all its weight */
    bool is_counted;
};

struct finisher {
    struct pk_callgraph *graph;
    struct pk_callgraph_order order;
    struct pk_callgraph_step *steps; /* by cost, like the next */
    uint32_t *pair_ids;
    struct named *named; /* by function, like the next */
    struct pk_callgraph_sums *sums;
    PK_VEC(struct pair) pairs; /* from 1 */
    PK_VEC(struct pk_call_figure) figures;
};

/* A function's calls are its own cost in the last column. */
static bool add_counts(struct pk_callgraph *graph, struct pk_error *err) {
    for (uint32_t id = 1; id < graph->functions.count; id++) {
        const struct pk_callgraph_function *function = &graph->functions.items[id];
        struct pk_callgraph_cost cost = {.function = id, .file = function->frame.file, .line = function->frame.line};
        uint32_t index;
        if (!pk_callgraph_cost(graph, cost, &index, err))
            return false;
        pk_callgraph_weights(graph, index)[pk_callgraph_count_column(graph)] = function->calls;
    }
    return true;
}

static bool find_heads(struct finisher *finisher, struct pk_error *err) {
    struct pk_callgraph *graph = finisher->graph;
    struct pk_map heads = {0};
    bool ok = true;
    for (uint32_t id = 1; ok && id < graph->functions.count; id++) {
        struct pk_callgraph_function *function = &graph->functions.items[id];
        struct named *named = &finisher->named[id];
        ok = pk_run_frame(graph->run, function->frame, &named->frame, err);
        if (!ok)
            break;
        function->frame = graph->run->frames.items[named->frame];
        if (!(named->head = pk_map_get(&heads, function->frame.function)))
            ok = pk_map_set(&heads, function->frame.function, named->head = id, err);
        finisher->named[named->head].outer_count += !function->is_inner;
    }
    pk_map_fini(&heads);
    return ok;
}

static bool find_frames_and_pairs(struct finisher *finisher, struct pk_error *err) {
    struct pk_callgraph *graph = finisher->graph;
    struct pk_map ids = {0};
    bool ok = pk_vec_extend(&finisher->pairs, 1, err);
    for (size_t i = 0; ok && i < graph->costs.count; i++) {
        struct pk_callgraph_cost cost = graph->costs.items[i];
        struct pk_frame frame = graph->functions.items[cost.function].frame;
        frame.file = cost.file;
        frame.line = cost.line;
        ok = pk_run_frame(graph->run, frame, &finisher->steps[i].frame, err);
        struct pair pair = {.caller = finisher->named[cost.function].head, .callee = finisher->named[cost.callee].head};
        uint64_t key = pk_pair(pair.caller, pair.callee);
        if (ok && cost.callee && !(finisher->pair_ids[i] = pk_map_get(&ids, key)))
            ok = pk_map_set(&ids, key, finisher->pair_ids[i] = (uint32_t)finisher->pairs.count, err) &&
                 pk_vec_push(&finisher->pairs, pair, err);
    }
    pk_map_fini(&ids);
    return ok;
}

static bool add_up(struct finisher *finisher, size_t column, struct pk_error *err) {
    const struct pk_callgraph *graph = finisher->graph;
    const struct pk_callgraph_function *functions = graph->functions.items;
    const struct pk_callgraph_place *places = finisher->order.places;
    struct pk_callgraph_sums *sums = finisher->sums;
    for (uint32_t id = 1; id < graph->functions.count; id++) {
        struct named *named = &finisher->named[id];
        named->self = named->cum = named->largest = named->cycle = 0;
        sums[id] = (struct pk_callgraph_sums){.has_namesake = !functions[id].is_inner &&
                                                              finisher->named[named->head].outer_count > 1};
    }
    for (size_t i = 0; i < finisher->pairs.count; i++)
        finisher->pairs.items[i].plain = finisher->pairs.items[i].nested = 0;
    int64_t total = 0;
    for (size_t i = 0; i < graph->costs.count; i++) {
        struct pk_callgraph_cost cost = graph->costs.items[i];
        int64_t weight = finisher->order.weights[column * graph->costs.count + i];
        if (!weight)
            continue;
        bool stays = cost.callee && places[cost.callee].cycle == places[cost.function].cycle;
        if (!cost.callee && !pk_callgraph_add(&total, (uint64_t)weight, err))
            return false;
        sums[cost.function].self += cost.callee ? 0 : weight;
        sums[cost.function].cum += cost.callee == cost.function ? 0 : weight;
        sums[cost.callee].called += cost.callee == cost.function && column < graph->measures.count ? 0 : weight;
        finisher->named[places[cost.function].cycle].cycle += stays ? 0 : weight;
        struct pair *pair = &finisher->pairs.items[finisher->pair_ids[i]];
        bool nests = stays && functions[cost.function].is_inner && functions[cost.callee].is_inner;
        *(nests ? &pair->nested : &pair->plain) += weight;
    }
    for (uint32_t id = 1; !column && id < graph->functions.count; id++)
        sums[id].cum = functions[id].has_cum ? functions[id].cum : sums[id].cum;
    return true;
}

static __int128 least(__int128 a, __int128 b) {
    return a < b ? a : b;
}

static __int128 most(__int128 a, __int128 b) {
    return a > b ? a : b;
}

static bool add_figure(struct finisher *finisher, uint32_t caller, uint32_t callee, __int128 weight,
                       struct pk_error *err) {
    struct pk_call_figure figure = {finisher->named[caller].frame, finisher->named[callee].frame,
                                    pk_weight_of((int64_t)least(weight, INT64_MAX))};
    return !weight || pk_vec_push(&finisher->figures, figure, err);
}

static bool list_weights(struct finisher *finisher, struct pk_error *err) {
    const struct pk_callgraph *graph = finisher->graph;
    struct named *named = finisher->named;
    for (uint32_t id = 1; id < graph->functions.count; id++) {
        const struct pk_callgraph_function *function = &graph->functions.items[id];
        const struct pk_callgraph_sums *sums = &finisher->sums[id];
        struct named *head = &named[named[id].head];
        __int128 cum = function->has_cum ? sums->cum : least(sums->cum, named[finisher->order.places[id].cycle].cycle);
        head->self += function->has_cum ? 0 : sums->self;
        if (!function->is_inner || !head->outer_count) {
            head->cum += most(cum - sums->nested, 0);
            head->largest = most(head->largest, cum);
        }
    }
    for (uint32_t id = 1; id < graph->functions.count; id++) {
        named[id].cum = most(named[id].cum, most(named[id].largest, named[id].self));
        if (!add_figure(finisher, 0, id, named[id].cum, err))
            return false;
    }
    for (size_t i = 1; i < finisher->pairs.count; i++) {
        struct pair pair = finisher->pairs.items[i];
        __int128 bound = least(named[pair.caller].cum, named[pair.callee].cum);
        if (!add_figure(finisher, pair.caller, pair.callee, least(pair.plain ? pair.plain : pair.nested, bound), err))
            return false;
    }
    return true;
}

static bool list_counts(struct finisher *finisher, struct pk_error *err) {
    for (size_t i = 1; i < finisher->pairs.count; i++) {
        struct pair pair = finisher->pairs.items[i];
        if (!add_figure(finisher, pair.caller, pair.callee, pair.plain + pair.nested, err))
            return false;
    }
    return true;
}

static bool add_column(struct finisher *finisher, size_t column, uint32_t measure, struct pk_error *err) {
    struct pk_callgraph *graph = finisher->graph;
    finisher->figures.count = 0;
    if (!add_up(finisher, column, err) ||
        !pk_callgraph_estimate(graph, &finisher->order, finisher->steps, column, measure, finisher->sums, err))
        return false;
    /* Without any call, a stack is its function alone, and nothing was estimated. */
    return finisher->pairs.count == 1 ||
           ((column == pk_callgraph_count_column(graph) ? list_counts(finisher, err) : list_weights(finisher, err)) &&
            pk_calls_write(graph->run, measure, finisher->figures.items, finisher->figures.count, err));
}

static bool note_cycles(const struct finisher *finisher, struct pk_error *err) {
    const struct pk_callgraph *graph = finisher->graph;
    int64_t count = 0;
    for (uint32_t id = 1; !graph->parts_recursion && id < graph->functions.count; id++) {
        const struct pk_callgraph_place *place = &finisher->order.places[id];
        struct named *cycle = &finisher->named[place->cycle];
        if (place->cycle == id || graph->functions.items[id].has_cum)
            continue;
        count += 1 + !cycle->is_counted;
        cycle->is_counted = true;
    }
    return !count || pk_run_add_note(graph->run, &cycles_note, PK_NOTE_VALUES(PK_INT(count)), err);
}

bool pk_callgraph_finish(struct pk_callgraph *graph, struct pk_error *err) {
    struct finisher finisher = {.graph = graph};
    bool ok = pk_vec_extend(&graph->functions, 1, err) && (!graph->has_counts || add_counts(graph, err)) &&
              pk_callgraph_order(graph, &finisher.order, err) &&
              pk_array_new(finisher.steps, graph->costs.count, err) &&
              pk_array_new(finisher.pair_ids, graph->costs.count, err) &&
              pk_array_new(finisher.named, graph->functions.count, err) &&
              pk_array_new(finisher.sums, graph->functions.count, err) && find_heads(&finisher, err) &&
              find_frames_and_pairs(&finisher, err) && note_cycles(&finisher, err);
    pk_index_fini(&graph->index);
    for (size_t column = 0; ok && column < graph->measures.count; column++)
        ok = add_column(&finisher, column, graph->measures.items[column], err);
    uint32_t calls;
    if (ok && graph->has_counts)
        ok = pk_run_measure(graph->run, "calls", PK_UNIT_COUNT, PK_EXACT, &calls, err) &&
             add_column(&finisher, pk_callgraph_count_column(graph), calls, err);
    pk_callgraph_order_fini(&finisher.order);
    free(finisher.steps);
    free(finisher.pair_ids);
    free(finisher.named);
    free(finisher.sums);
    pk_vec_free(&finisher.pairs);
    pk_vec_free(&finisher.figures);
    return ok;
}
