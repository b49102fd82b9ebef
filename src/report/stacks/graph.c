#include "report/stacks/graph.h"

#include <math.h>

/* What a function earns of the weight that it only passes on: if it is the program's own, and if it is not. More, and
 * the chain that starts a Rust or Java program would take half the nodes. */
#define OWN_PASSING_SHARE 0.02
#define PASSING_SHARE 0.002
/* What a function earns of a call that enters or leaves the program's own code, and of a branch that it heads. */
#define BORDER_SHARE 0.25
#define OWN_BRANCH_SHARE 0.5
#define BRANCH_SHARE 0.1
/* A library function is wholly a fork if this much of its weight leaves its main path. */
#define FORK_SHARE 0.5
/* In a graph that had to be trimmed, a node's further callers need this much of its weight, or of their own. */
#define CALLER_SHARE 0.15
/* An edge may be this much lighter than the lightest node. */
#define EDGE_SHARE 0.2

struct candidate {
    struct pk_graph_node node;
    const char *name;
    double heaviest_in, heaviest_out, score;
    double branch;                /* the most that it takes of a caller's weight, if as much goes elsewhere */
    double across_in, across_out; /* calls between the program's own code and other code */
    bool is_own;
};

struct call {
    struct pk_graph_edge edge;
    double direct, all; /* sizes of weight */
};

struct builder {
    const struct pk_calltree *calltree;
    PK_VEC(struct candidate) candidates;
    PK_VEC(struct call) calls;
    pk_rename_fn *rename;
};

static double size_of(const pk_weight sides[2]) {
    return (double)pk_weight_abs(pk_graph_amount(sides));
}

static void add_node_weight(const struct pk_calltree *calltree, uint32_t node, int sign, pk_weight sums[2]) {
    for (size_t side = 0; side < calltree->side_count; side++)
        sums[side] += sign * calltree->sides[side].cum[node];
}

/* One candidate for each key of the tree, in their order. */
static bool weigh_names(struct builder *builder, struct pk_error *err) {
    const struct pk_calltree *calltree = builder->calltree;
    uint32_t key_count = pk_strtab_size(&calltree->names), *outermost = NULL;
    if (!pk_array_new(builder->candidates.items, key_count, err) ||
        !pk_tree_outermost(&calltree->tree, NULL, key_count, &outermost, err))
        return false;
    builder->candidates.count = builder->candidates.capacity = key_count;
    struct candidate *by_key = builder->candidates.items;
    const struct pk_node *nodes = calltree->tree.nodes.items;
    for (uint32_t id = 1; id < pk_tree_size(&calltree->tree); id++) {
        struct pk_graph_node *node = &by_key[nodes[id].key].node;
        node->inlined = (!node->key || node->inlined) && !calltree->called.items[id];
        node->key = nodes[id].key;
        by_key[node->key].name = pk_calltree_name(calltree, id);
        add_node_weight(calltree, id, 1, node->self);
        if (nodes[id].parent)
            add_node_weight(calltree, id, -1, by_key[nodes[nodes[id].parent].key].node.self);
        if (outermost[id])
            add_node_weight(calltree, id, 1, node->cum);
    }
    free(outermost);
    return true;
}

/* Gives 1 + the index of the call between two places, or 0 if they make none. */
static bool find_call(struct builder *builder, struct pk_map *known, uint32_t caller, uint32_t callee, uint32_t *call,
                      struct pk_error *err) {
    *call = 0;
    if (!caller || !callee || caller == callee || (*call = pk_map_get(known, pk_pair(caller, callee))))
        return true;
    *call = (uint32_t)builder->calls.count + 1;
    return pk_vec_push(&builder->calls, ((struct call){.edge = {.caller = caller - 1, .callee = callee - 1}}), err) &&
           pk_map_set(known, pk_pair(caller, callee), *call, err);
}

/* Takes one side's cumulative weights and direct calls from a file that holds calls. A call's ends are candidates. */
static bool take_side(struct builder *builder, size_t side, const uint32_t *place, struct pk_map *known,
                      struct pk_error *err) {
    const struct pk_selection *selection = builder->calltree->sides[side].selection;
    const struct pk_call_figure *figures = selection->calls.list.items;
    struct pk_strtab names = {0};
    struct pk_grouping grouping = {0};
    bool ok = pk_grouping_init(&grouping, selection->run, selection->group, NULL, builder->rename, &names, err);
    for (size_t i = 0; selection->calls.has_cums && i < builder->candidates.count; i++)
        builder->candidates.items[i].node.cum[side] = 0;
    for (size_t i = 0; ok && i < selection->calls.list.count; i++) {
        uint32_t ends[2] = {figures[i].caller, figures[i].callee};
        for (size_t end = 0; end < 2; end++)
            ends[end] = place[pk_strtab_find(&builder->calltree->names,
                                             pk_strtab_text(&names, grouping.frame_keys[ends[end]]))];
        pk_weight weight = pk_selection_mean(selection, figures[i].weight);
        uint32_t id = 0;
        if (!figures[i].caller && ends[1])
            builder->candidates.items[ends[1] - 1].node.cum[side] += weight;
        else if (figures[i].caller && (ok = find_call(builder, known, ends[0], ends[1], &id, err)) && id &&
                 builder->calls.items) {
            struct call *call = &builder->calls.items[id - 1];
            if (call->edge.estimated || call->all == 0)
                *call = (struct call){{.caller = ends[0] - 1, .callee = ends[1] - 1}, 1, 1};
            call->edge.weight[side] += weight;
        }
    }
    pk_grouping_fini(&grouping);
    pk_strtab_fini(&names);
    return ok;
}

static bool take_exact_calls(struct builder *builder, const uint32_t *place, struct pk_map *known,
                             struct pk_error *err) {
    const struct pk_calltree *calltree = builder->calltree;
    bool ok = true, is_whole = true, has_estimates = false;
    for (size_t side = 0; side < calltree->side_count; side++) {
        is_whole &= calltree->sides[side].selection->calls.is_whole;
        has_estimates |= calltree->sides[side].selection->calls.has_estimates;
    }
    for (size_t i = 0; i < builder->calls.count; i++)
        builder->calls.items[i].edge.estimated = has_estimates;
    for (size_t side = 0; ok && is_whole && side < calltree->side_count; side++)
        ok = take_side(builder, side, place, known, err);
    return ok;
}

/* Lists the calls between the candidates. A stack leads from each candidate on it to the next. */
static bool weigh_calls(struct builder *builder, struct pk_error *err) {
    const struct pk_calltree *calltree = builder->calltree;
    const struct pk_node *nodes = calltree->tree.nodes.items;
    uint32_t size = pk_tree_size(&calltree->tree);
    bool ok = false;
    uint32_t *place = NULL;   /* by key: 1 + the index of its candidate */
    uint32_t *nearest = NULL; /* by node: the place of the innermost candidate on its path */
    uint32_t *outermost = NULL;
    struct pk_tree by_call = {0}; /* the same tree, whose keys are 1 + the index of a call */
    struct pk_map known = {0};
    builder->calls.count = 0;
    if (!pk_array_new(place, pk_strtab_size(&calltree->names), err) || !pk_array_new(nearest, size, err) ||
        !pk_vec_extend(&by_call.nodes, size, err))
        goto done;
    for (uint32_t i = 0; i < builder->candidates.count; i++)
        place[builder->candidates.items[i].node.key] = i + 1;
    for (uint32_t id = 1; id < size; id++) {
        uint32_t caller = nearest[nodes[id].parent], callee = place[nodes[id].key], call = 0;
        nearest[id] = callee ? callee : caller;
        if (!find_call(builder, &known, caller, callee, &call, err))
            goto done;
        by_call.nodes.items[id] = (struct pk_node){.parent = nodes[id].parent, .key = call};
    }
    if (!pk_tree_outermost(&by_call, NULL, (uint32_t)builder->calls.count + 1, &outermost, err))
        goto done;
    for (uint32_t id = 1; builder->calls.items && id < size; id++) {
        if (!outermost[id])
            continue;
        struct call *call = &builder->calls.items[outermost[id] - 1];
        pk_weight weight[2] = {0};
        add_node_weight(calltree, id, 1, weight);
        add_node_weight(calltree, id, 1, call->edge.weight);
        call->all += size_of(weight);
        call->direct += place[nodes[nodes[id].parent].key] ? size_of(weight) : 0;
    }
    ok = take_exact_calls(builder, place, &known, err);
done:
    pk_map_fini(&known);
    pk_tree_fini(&by_call);
    free(outermost);
    free(nearest);
    free(place);
    return ok;
}

/* Returns the least size of weight that matters, and keeps the candidates that have it. */
static double drop_light_names(struct builder *builder, double least_share, size_t *name_count) {
    double whole = 0;
    for (size_t i = 0; i < builder->candidates.count; i++) {
        whole += size_of(builder->candidates.items[i].node.self);
        *name_count += builder->candidates.items[i].name != NULL;
    }
    size_t kept = 0;
    for (size_t i = 0; i < builder->candidates.count; i++) {
        struct candidate candidate = builder->candidates.items[i];
        double size = fmax(size_of(candidate.node.self), size_of(candidate.node.cum));
        if (size > 0 && size >= whole * least_share)
            builder->candidates.items[kept++] = candidate;
    }
    builder->candidates.count = kept;
    return whole * least_share;
}

static int by_score(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    return a->score != b->score ? PK_ORDER(b->score, a->score) : strcmp(a->name, b->name);
}

/* The weight that leaves a function's main path. In a library, a trickle beside that path counts for little. */
static double side_weight(const struct candidate *candidate, double main_path) {
    double cum = size_of(candidate->node.cum), side = fmax(cum - main_path, 0);
    return candidate->is_own || side == 0 ? side : side * fmin(side / cum / FORK_SHARE, 1);
}

/* A function tells something where weight ends, where paths part or meet, and where they cross the border of the
 * program's own code. What the program spends in a library counts as ending in the function that called it. */
static void rank_names(struct builder *builder, pk_is_own_fn *is_own) {
    struct candidate *candidates = builder->candidates.items;
    for (size_t i = 0; i < builder->candidates.count; i++)
        candidates[i].is_own = is_own(builder->calltree, candidates[i].node.key);
    for (size_t i = 0; i < builder->calls.count; i++) {
        struct pk_graph_edge edge = builder->calls.items[i].edge;
        struct candidate *caller = &candidates[edge.caller], *callee = &candidates[edge.callee];
        double size = size_of(edge.weight), across = caller->is_own != callee->is_own ? size : 0;
        caller->heaviest_out = fmax(caller->heaviest_out, size);
        callee->heaviest_in = fmax(callee->heaviest_in, size);
        callee->branch = fmax(callee->branch, fmin(size, side_weight(caller, size)));
        caller->across_out += across;
        callee->across_in += across;
    }
    for (struct candidate *c = candidates; c < candidates + builder->candidates.count; c++) {
        double cum = size_of(c->node.cum);
        c->score = size_of(c->node.self) + side_weight(c, c->heaviest_out) + side_weight(c, c->heaviest_in) / 2 +
                   fmin(c->across_in, cum) * BORDER_SHARE +
                   (c->is_own ? fmin(c->across_out, cum) + c->branch * OWN_BRANCH_SHARE + cum * OWN_PASSING_SHARE
                              : c->branch * BRANCH_SHARE + cum * PASSING_SHARE);
    }
    pk_vec_sort(&builder->candidates, by_score);
}

/* Where there are too many, no place goes to a function that tells next to nothing, or that a single sample found. */
static void keep_best(struct builder *builder, size_t limit, double least) {
    const struct pk_selection *selection = builder->calltree->sides[PK_SIDE_NEW].selection;
    uint64_t samples = selection->accuracy == PK_SAMPLED ? selection->noise.observations : 0;
    double sample =
        samples > limit && builder->calltree->side_count == 1 ? (double)selection->total / (double)samples : 0;
    size_t kept = 1;
    for (size_t i = 1; i < builder->candidates.count && kept < limit; i++) {
        struct candidate candidate = builder->candidates.items[i];
        if (candidate.score >= least && size_of(candidate.node.cum) >= 1.5 * sample)
            builder->candidates.items[kept++] = candidate;
    }
    builder->candidates.count = kept;
}

static int by_weight(const void *left, const void *right) {
    const struct call *a = left, *b = right;
    double first = size_of(a->edge.weight), second = size_of(b->edge.weight);
    return first != second ? PK_ORDER(second, first)
                           : PK_ORDER(pk_pair(a->edge.caller, a->edge.callee), pk_pair(b->edge.caller, b->edge.callee));
}

/* Each node keeps its heaviest caller, unless that is a speck of it. Other edges stay while they matter, and while the
 * picture can bear them. */
static bool choose_edges(struct builder *builder, double least, size_t most, double caller_share, struct pk_graph *out,
                         struct pk_error *err) {
    bool *reached, ok = true;
    if (!pk_array_new(reached, out->nodes.count, err))
        return false;
    pk_vec_sort(&builder->calls, by_weight);
    for (size_t i = 0; ok && i < builder->calls.count; i++) {
        struct call call = builder->calls.items[i];
        double size = size_of(call.edge.weight);
        bool matters = size >= least && i < most &&
                       size >= caller_share * fmin(size_of(out->nodes.items[call.edge.callee].cum),
                                                   size_of(out->nodes.items[call.edge.caller].cum));
        bool is_speck = size < least && size < caller_share * size_of(out->nodes.items[call.edge.callee].cum);
        if (size > 0 && ((!reached[call.edge.callee] && !is_speck) || matters)) {
            reached[call.edge.callee] = true;
            call.edge.indirect = call.direct * 2 < call.all;
            ok = pk_vec_push(&out->edges, call.edge, err);
        }
    }
    free(reached);
    return ok;
}

bool pk_graph_build(const struct pk_calltree *calltree, struct pk_graph_options options, struct pk_graph *out,
                    struct pk_error *err) {
    *out = (struct pk_graph){.calltree = calltree};
    struct builder builder = {.calltree = calltree, .rename = options.rename};
    bool ok = false;
    if (!weigh_names(&builder, err))
        goto done;
    double least = drop_light_names(&builder, options.least_share, &out->name_count);
    if (!weigh_calls(&builder, err))
        goto done;
    rank_names(&builder, options.is_own);
    bool is_trimmed = options.limit && builder.candidates.count > options.limit;
    if (is_trimmed)
        keep_best(&builder, options.limit, least);
    for (size_t i = 0; i < builder.candidates.count; i++)
        if (!pk_vec_push(&out->nodes, builder.candidates.items[i].node, err))
            goto done;
    ok = weigh_calls(&builder, err) &&
         choose_edges(&builder, least * EDGE_SHARE, options.limit ? 2 * out->nodes.count : SIZE_MAX,
                      is_trimmed ? CALLER_SHARE : 0, out, err);
done:
    pk_vec_free(&builder.calls);
    pk_vec_free(&builder.candidates);
    return ok;
}

void pk_graph_fini(struct pk_graph *graph) {
    pk_vec_free(&graph->nodes);
    pk_vec_free(&graph->edges);
}
