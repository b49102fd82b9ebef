#include "report/diff/tally.h"

/* The items of one side, repeat by repeat. */
struct item_order {
    size_t *ends;      /* by repeat: where its part of `indexes` ends */
    uint32_t *indexes; /* NULL if there is only one repeat */
};

static bool order_items(const struct pk_diff_pair *pair, int side, struct item_order *order, struct pk_error *err) {
    const struct pk_selection *selection = &pair->sides[side];
    if (!pk_array_new(order->ends, (size_t)selection->divisor + 1, err))
        return false;
    order->ends[0] = selection->divisor == 1 ? selection->items.count : 0;
    if (selection->divisor == 1)
        return true;
    if (!pk_array_new(order->indexes, selection->items.count, err))
        return false;
    for (size_t i = 0; i < selection->items.count; i++)
        order->ends[pair->repeats[side][selection->items.items[i].sample.profile] + 1]++;
    for (uint32_t repeat = 1; repeat < selection->divisor; repeat++)
        order->ends[repeat] += order->ends[repeat - 1];
    for (size_t i = 0; i < selection->items.count; i++)
        order->indexes[order->ends[pair->repeats[side][selection->items.items[i].sample.profile]]++] = (uint32_t)i;
    return true;
}

/* One repeat's weights. Among many repeats each has few of the tallies, so only those that it touches are visited. */
struct repeat_sums {
    pk_weight (*sums)[2];
    uint64_t *touched; /* a bit for each tally */
    uint32_t *tallied; /* by tally: the repeats that it has */
};

static bool sums_init(struct repeat_sums *all, size_t count, struct pk_error *err) {
    return pk_array_new(all->sums, count, err) && pk_array_new(all->touched, count / 64 + 1, err) &&
           pk_array_new(all->tallied, count, err);
}

static void sums_fini(struct repeat_sums *all) {
    free(all->sums);
    free(all->touched);
    free(all->tallied);
}

static void add_weight(const struct repeat_sums *all, size_t id, int side, pk_weight weight) {
    all->sums[id][side] += weight;
    all->touched[id / 64] |= (uint64_t)1 << id % 64;
}

/* Goes down the tallies, so that children come before their parent, and leaves all of them empty. */
static void tally_repeat(const struct repeat_sums *all, const struct pk_noise_model *model, uint32_t repeat,
                         const uint32_t *parents, struct pk_diff_tally *tallies, size_t count) {
    for (size_t word = count / 64 + 1; word-- > 0;) {
        while (all->touched[word]) {
            size_t id = word * 64 + 63 - (size_t)__builtin_clzll(all->touched[word]);
            all->touched[word] ^= (uint64_t)1 << id % 64;
            double values[2] = {pk_weight_real(all->sums[id][0]), pk_weight_real(all->sums[id][1])};
            pk_diff_tally_add_zeros(&tallies[id], model, all->tallied[id], repeat);
            pk_diff_tally_add(&tallies[id], model, repeat, values);
            all->tallied[id] = repeat + 1;
            for (int side = 0; side < 2; side++) {
                if (parents && id)
                    add_weight(all, parents[id], side, all->sums[id][side]);
                all->sums[id][side] = 0;
            }
        }
    }
}

bool pk_diff_tally_items(const struct pk_diff_pair *pair, uint32_t *const *targets, const uint32_t *parents,
                         struct pk_diff_tally *tallies, size_t count, struct pk_error *err) {
    struct item_order orders[2] = {{0}};
    struct repeat_sums all = {0};
    bool ok =
        order_items(pair, 0, &orders[0], err) && order_items(pair, 1, &orders[1], err) && sums_init(&all, count, err);
    const uint32_t *repeats = pair->model.repeats;
    for (uint32_t repeat = 0; ok && (repeat < repeats[0] || repeat < repeats[1]); repeat++) {
        for (int side = 0; side < 2; side++) {
            const struct item_order *order = &orders[side];
            if (repeat >= repeats[side])
                continue;
            for (size_t at = repeat ? order->ends[repeat - 1] : 0; at < order->ends[repeat]; at++) {
                size_t index = order->indexes ? order->indexes[at] : at, id = targets ? targets[side][index] : 0;
                const struct pk_item *item = &pair->sides[side].items.items[index];
                add_weight(&all, id, side, item->weight);
                tallies[id].sampling[side] += item->noise.variance / repeats[side] / repeats[side];
            }
        }
        tally_repeat(&all, &pair->model, repeat, parents, tallies, count);
    }
    for (size_t id = 0; ok && id < count; id++)
        pk_diff_tally_add_zeros(&tallies[id], &pair->model, all.tallied[id], UINT32_MAX);
    for (int side = 0; side < 2; side++) {
        for (size_t id = count; ok && parents && id-- > 1;)
            tallies[parents[id]].sampling[side] += tallies[id].sampling[side];
        /* The first tally is then the whole. */
        if ((parents || !targets) && pair->sides[side].is_total_counted)
            tallies[0].sampling[side] = 0;
        free(orders[side].ends);
        free(orders[side].indexes);
    }
    sums_fini(&all);
    return ok;
}

/* Adds the subtrees of the touched `nodes` to their `rows`, and leaves the nodes empty. */
static void climb(const struct repeat_sums *nodes, const struct pk_tree *tree, const uint32_t *node_rows,
                  const struct repeat_sums *rows) {
    for (size_t word = pk_tree_size(tree) / 64 + 1; word-- > 0;) {
        while (nodes->touched[word]) {
            size_t node = word * 64 + 63 - (size_t)__builtin_clzll(nodes->touched[word]);
            nodes->touched[word] ^= (uint64_t)1 << node % 64;
            for (int side = 0; node && side < 2; side++) {
                add_weight(nodes, tree->nodes.items[node].parent, side, nodes->sums[node][side]);
                add_weight(rows, node_rows[node], side, nodes->sums[node][side]);
                nodes->sums[node][side] = 0;
            }
        }
    }
}

bool pk_diff_tally_subtrees(const struct pk_diff_pair *pair, const struct pk_calltree *calltree,
                            const uint32_t *node_rows, struct pk_diff_tally *tallies, size_t count,
                            struct pk_error *err) {
    struct item_order orders[2] = {{0}};
    struct repeat_sums nodes = {0}, rows = {0};
    bool ok = order_items(pair, 0, &orders[0], err) && order_items(pair, 1, &orders[1], err) &&
              sums_init(&nodes, pk_tree_size(&calltree->tree), err) && sums_init(&rows, count, err);
    const uint32_t *repeats = pair->model.repeats;
    for (uint32_t repeat = 0; ok && (repeat < repeats[0] || repeat < repeats[1]); repeat++) {
        for (int side = 0; side < 2; side++) {
            const struct item_order *order = &orders[side];
            if (repeat >= repeats[side])
                continue;
            for (size_t at = repeat ? order->ends[repeat - 1] : 0; at < order->ends[repeat]; at++) {
                size_t index = order->indexes ? order->indexes[at] : at;
                add_weight(&nodes, calltree->sides[side].item_nodes[index], side,
                           pair->sides[side].items.items[index].weight);
            }
        }
        climb(&nodes, &calltree->tree, node_rows, &rows);
        tally_repeat(&rows, &pair->model, repeat, NULL, tallies, count);
    }
    for (size_t id = 0; ok && id < count; id++)
        pk_diff_tally_add_zeros(&tallies[id], &pair->model, rows.tallied[id], UINT32_MAX);
    for (int side = 0; side < 2; side++) {
        free(orders[side].ends);
        free(orders[side].indexes);
    }
    sums_fini(&nodes);
    sums_fini(&rows);
    return ok;
}

static uint32_t repeat_of(const struct pk_diff_pair *pair, struct pk_row_item member) {
    const struct pk_selection *selection = &pair->sides[member.side];
    return selection->divisor == 1 ? 0 : pair->repeats[member.side][selection->items.items[member.item].sample.profile];
}

bool pk_diff_tally_row_items(const struct pk_diff_pair *pair, const pk_row_items *row_items,
                             struct pk_diff_tally *tallies, size_t count, struct pk_error *err) {
    const uint32_t *repeats = pair->model.repeats;
    uint32_t most = repeats[0] > repeats[1] ? repeats[0] : repeats[1];
    size_t *firsts = NULL, *nexts = NULL; /* a list for each repeat, of indexes plus one */
    struct repeat_sums all = {0};
    bool ok =
        pk_array_new(firsts, most, err) && pk_array_new(nexts, row_items->count, err) && sums_init(&all, count, err);
    for (size_t i = 0; ok && i < row_items->count; i++) {
        size_t *first = &firsts[repeat_of(pair, row_items->items[i])];
        nexts[i] = *first;
        *first = i + 1;
    }
    for (uint32_t repeat = 0; ok && repeat < most; repeat++) {
        for (size_t at = firsts[repeat]; at && at <= row_items->count; at = nexts[at - 1]) {
            struct pk_row_item member = row_items->items[at - 1];
            const struct pk_item *item = &pair->sides[member.side].items.items[member.item];
            add_weight(&all, member.row, (int)member.side, item->weight);
            tallies[member.row].sampling[member.side] +=
                item->noise.variance / repeats[member.side] / repeats[member.side];
        }
        tally_repeat(&all, &pair->model, repeat, NULL, tallies, count);
    }
    for (size_t id = 0; ok && id < count; id++)
        pk_diff_tally_add_zeros(&tallies[id], &pair->model, all.tallied[id], UINT32_MAX);
    free(firsts);
    free(nexts);
    sums_fini(&all);
    return ok;
}
