#include "report/diff/diff.h"

#include "base/task.h"
#include "model/totals.h"
#include "report/diff/cause.h"
#include "report/diff/moves.h"
#include "report/diff/tally.h"
#include "report/diff/verdict.h"
#include "report/query/provenance.h"
#include "report/query/rollup.h"

#include <math.h>

static const struct pk_note_kind same_recording = {
    "diff.same", PK_NOTE_SERIOUS, .wording = "Both sides are the same recording, which says nothing of other runs."};

static const struct pk_note_kind no_turns = {
    "diff.no-turns", PK_NOTE_CAUTION,
    .wording = "The repeats are not known to have taken turns, so a drift in the machine's speed may be the cause. "
               "`profkit compare` runs them in turn."};

/* What is needed until the rows are judged. */
struct work {
    struct pk_diff *diff;
    uint32_t *item_rows[2];
    PK_VEC(struct pk_diff_tally) cums; /* by row */
    struct pk_calltree calltree;
    uint32_t *key_rows; /* by key of the call tree: its row, or 0 */
};

/* Adds one side to the rows, which are by id in `diff->names`, and releases the rollup. */
static bool add_side(struct work *work, int side, struct pk_rollup rollup, struct pk_error *err) {
    struct pk_diff *diff = work->diff;
    const struct pk_selection *selection = &diff->pair->sides[side];
    uint32_t *ids = NULL;
    bool ok = pk_array_new(ids, rollup.rows.count, err);
    bool is_first = pk_strtab_size(&diff->names) == 1;
    if (is_first) {
        diff->names = rollup.names;
        rollup.names = (struct pk_strtab){0};
    }
    for (uint32_t i = 0; ok && i < rollup.rows.count; i++) {
        const struct pk_row *found = &rollup.rows.items[i];
        if (!found->used)
            continue;
        ids[i] = i;
        ok = (is_first || pk_strtab_intern(&diff->names, pk_text_of(found->name), &ids[i], err)) &&
             pk_vec_extend(&diff->rows, (size_t)ids[i] + 1, err) && pk_vec_extend(&work->cums, diff->rows.count, err);
        if (ok) {
            struct pk_diff_row *row = &diff->rows.items[ids[i]];
            row->name = pk_strtab_get(&diff->names, ids[i]);
            row->self[side] = found->self;
            row->cum[side] = found->cum;
            work->cums.items[ids[i]].sampling[side] = found->cum_noise.variance;
        }
    }
    for (size_t i = 0; ok && i < selection->items.count; i++)
        rollup.item_rows[i] = ids[rollup.item_rows[i]];
    work->item_rows[side] = rollup.item_rows;
    rollup.item_rows = NULL;
    pk_rollup_fini(&rollup);
    free(ids);
    return ok;
}

struct rolling {
    const struct pk_selection *selection;
    struct pk_rollup rollup;
};

static bool roll_up(void *context, struct pk_error *err) {
    struct rolling *rolling = context;
    return pk_rollup_build(rolling->selection, pk_diff_rename, &rolling->rollup, err);
}

static bool add_sides(struct work *work, struct pk_error *err) {
    enum { ITEMS_WORTH_A_THREAD = 20000 };
    const struct pk_selection *sides = work->diff->pair->sides;
    struct rolling base = {.selection = &sides[PK_SIDE_BASE]}, new = {.selection = &sides[PK_SIDE_NEW]};
    struct pk_task task = {.work = roll_up, .context = &base};
    pk_task_start(&task, sides[0].run != sides[1].run && base.selection->items.count > ITEMS_WORTH_A_THREAD);
    if (!pk_task_finish(&task, roll_up(&new, err), err)) {
        pk_rollup_fini(&base.rollup);
    } else if (add_side(work, PK_SIDE_BASE, base.rollup, err)) {
        return add_side(work, PK_SIDE_NEW, new.rollup, err);
    }
    pk_rollup_fini(&new.rollup);
    return false;
}

/* `nodes` leads from the call tree to the paths, and `path_rows` from those to the rows. */
static bool weigh_stacks(struct work *work, int side, const uint32_t *nodes, const uint32_t *path_rows,
                         struct pk_error *err) {
    struct pk_diff *diff = work->diff;
    const struct pk_selection *selection = &diff->pair->sides[side];
    pk_weight *sums;
    if (!pk_array_new(work->item_rows[side], selection->items.count, err) ||
        !pk_array_new(sums, pk_tree_size(&diff->paths.tree), err))
        return false;
    for (size_t i = 0; i < selection->items.count; i++) {
        uint32_t path = nodes[work->calltree.sides[side].item_nodes[i]];
        work->item_rows[side][i] = path_rows[path];
        sums[path] += selection->items.items[i].weight;
    }
    for (size_t id = 1; id < diff->rows.count; id++)
        diff->rows.items[id].self[side] = pk_selection_mean(selection, sums[diff->rows.items[id].path]);
    pk_sum_subtrees(&diff->paths.tree, sums);
    for (size_t id = 1; id < diff->rows.count; id++)
        diff->rows.items[id].cum[side] = pk_selection_mean(selection, sums[diff->rows.items[id].path]);
    free(sums);
    return true;
}

/* A row for each stack at which an item ends. Spelled out, their names could fill gigabytes. */
static bool add_stacks(struct work *work, struct pk_error *err) {
    struct pk_diff *diff = work->diff;
    const struct pk_selection *sides = diff->pair->sides;
    struct pk_calltree *calltree = &work->calltree;
    uint32_t *nodes = NULL, *ranks = NULL, *path_rows = NULL;
    bool ok = pk_calltree_build(&sides[PK_SIDE_NEW], &sides[PK_SIDE_BASE], pk_diff_rename, calltree, err) &&
              pk_array_new(nodes, pk_tree_size(&calltree->tree), err) &&
              pk_paths_build(calltree, nodes, &diff->paths, err) &&
              pk_array_new(ranks, pk_tree_size(&diff->paths.tree), err) && pk_paths_rank(&diff->paths, ranks, err) &&
              pk_array_new(path_rows, pk_tree_size(&diff->paths.tree), err);
    for (int side = 0; ok && side < 2; side++) {
        for (size_t i = 0; ok && i < sides[side].items.count; i++) {
            uint32_t path = nodes[calltree->sides[side].item_nodes[i]];
            if (path_rows[path])
                continue;
            path_rows[path] = (uint32_t)diff->rows.count;
            const char *last = pk_strtab_get(&diff->paths.pieces, diff->paths.tree.nodes.items[path].key);
            ok = pk_vec_push(&diff->rows, ((struct pk_diff_row){.name = last, .path = path, .rank = ranks[path]}), err);
        }
    }
    ok = ok && weigh_stacks(work, 0, nodes, path_rows, err) && weigh_stacks(work, 1, nodes, path_rows, err);
    pk_calltree_fini(calltree);
    *calltree = (struct pk_calltree){0};
    free(nodes);
    free(ranks);
    free(path_rows);
    return ok;
}

/* Scaling and averaging leave differences in the last decimals. */
static bool same_weight(const pk_weight sides[2], bool scaled) {
    pk_weight rounding = PK_WEIGHT_ONE / 1000000 + (scaled ? pk_weight_abs(sides[0]) >> 46 : 0);
    return pk_weight_abs(pk_diff_delta(sides)) < rounding;
}

static void set_statuses(struct pk_diff *diff) {
    const struct pk_diff_pair *pair = diff->pair;
    bool scaled = pair->scale[0] != 1 || pair->scale[1] != 1;
    pk_weight totals[2] = {pair->sides[0].total, pair->sides[1].total};
    diff->equal = same_weight(totals, scaled);
    diff->delta = diff->equal ? 0 : pk_diff_delta(totals);
    for (size_t id = 0; id < diff->rows.count; id++) {
        struct pk_diff_row *row = &diff->rows.items[id];
        if (same_weight(row->self, scaled))
            row->self[PK_SIDE_NEW] = row->self[PK_SIDE_BASE];
        if (same_weight(row->cum, scaled))
            row->cum[PK_SIDE_NEW] = row->cum[PK_SIDE_BASE];
        if (!pk_diff_delta(row->self) && !pk_diff_delta(row->cum))
            continue;
        diff->equal = false;
        row->status = !row->self[PK_SIDE_BASE] && !row->cum[PK_SIDE_BASE] ? PK_ROW_NEW
                      : !row->self[PK_SIDE_NEW] && !row->cum[PK_SIDE_NEW] ? PK_ROW_GONE
                                                                          : PK_ROW_CHANGED;
    }
}

static uint32_t find_row(const struct pk_diff *diff, struct pk_text name) {
    uint32_t id = pk_strtab_find(&diff->names, name);
    return id < diff->rows.count && diff->rows.items[id].name ? id : 0;
}

/* Under other groups, a row is not what a node of the same name stands for. */
static bool rows_are_frames(const struct pk_diff *diff) {
    for (size_t i = 0; pk_group_at(i); i++)
        if (strcmp(pk_group_at(i)->name, diff->pair->sides[0].group) == 0)
            return pk_group_at(i)->by_frame && pk_group_at(i)->by_frame != PK_BY_STACK;
    return false;
}

static void describe_rows(struct work *work, const struct pk_moves *moves) {
    const struct pk_calltree *calltree = &work->calltree;
    const char *group = work->diff->pair->sides[0].group;
    for (uint32_t key = 1; key < pk_strtab_size(&calltree->names); key++)
        work->key_rows[key] = find_row(work->diff, pk_strtab_text(&calltree->names, key));
    bool has_functions = !pk_group_that_merges(group);
    for (uint32_t key = 1; key < pk_strtab_size(&calltree->names); key++) {
        struct pk_diff_row *row = &work->diff->rows.items[work->key_rows[key]];
        const struct pk_frame *frame = calltree->frames.items[key];
        if (!work->key_rows[key])
            continue;
        row->is_own = has_functions && frame && !pk_frame_is_library(calltree->runs.items[key], frame);
        if (fabs(moves->keys[key].moved) > 1e-6) {
            row->moved = pk_weight_of_real(moves->keys[key].moved);
            row->partner = work->key_rows[moves->keys[key].partner];
        }
    }
}

/* A row's cumulative weight is that of its outermost nodes. */
static bool tally_cums(struct work *work, const struct pk_moves *moves, struct pk_error *err) {
    struct pk_diff *diff = work->diff;
    const struct pk_tree *tree = &work->calltree.tree;
    const struct pk_noise_model *model = &diff->pair->model;
    bool has_repeats = model->repeats[0] > 1 || model->repeats[1] > 1;
    uint32_t *node_rows = NULL, *depths = NULL;
    double *unexplained = NULL;
    bool ok = pk_tree_outermost(tree, work->key_rows, (uint32_t)diff->rows.count, &node_rows, err) &&
              pk_array_new(depths, pk_tree_size(tree), err) && pk_array_new(unexplained, diff->rows.count, err) &&
              (!has_repeats ||
               pk_diff_tally_subtrees(diff->pair, &work->calltree, node_rows, work->cums.items, diff->rows.count, err));
    for (uint32_t node = 1; ok && node < pk_tree_size(tree); node++) {
        struct pk_diff_row *row = &diff->rows.items[node_rows[node]];
        depths[node] = depths[tree->nodes.items[node].parent] + 1;
        row->depth = depths[node] > row->depth ? depths[node] : row->depth;
        unexplained[node_rows[node]] += moves->unexplained[node];
    }
    for (size_t id = 1; ok && id < diff->rows.count; id++) {
        struct pk_diff_row *row = &diff->rows.items[id];
        double delta = pk_weight_real(pk_diff_delta(row->cum));
        bool may_have_moved = !row->cum[0] != !row->cum[1] || 2 * fabs(pk_weight_real(row->moved)) > fabs(delta);
        row->cum_moved = may_have_moved && delta != 0 && unexplained[id] / delta < 0.5;
        for (int side = 0; !has_repeats && side < 2; side++)
            work->cums.items[id].mean[side] = pk_weight_real(row->cum[side]);
    }
    free(node_rows);
    free(depths);
    free(unexplained);
    return ok;
}

/* What only the call tree shows: whose code a row is, the weight that moved, and how cumulative weights vary. */
static bool trace(struct work *work, struct pk_error *err) {
    const struct pk_selection *sides = work->diff->pair->sides;
    struct pk_moves moves = {0};
    if (!pk_calltree_build(&sides[PK_SIDE_NEW], &sides[PK_SIDE_BASE], pk_diff_rename, &work->calltree, err) ||
        !pk_array_new(work->key_rows, pk_strtab_size(&work->calltree.names), err))
        return false;
    if (!rows_are_frames(work->diff))
        return true;
    bool ok = pk_moves_find(&work->calltree, &moves, err);
    if (ok)
        describe_rows(work, &moves);
    ok = ok && tally_cums(work, &moves, err);
    pk_moves_fini(&moves);
    return ok;
}

int pk_diff_row_order(const void *left, const void *right) {
    const struct pk_diff_row *a = left, *b = right;
    pk_weight size_a = pk_weight_abs(pk_diff_delta(a->self)), size_b = pk_weight_abs(pk_diff_delta(b->self));
    if (size_a != size_b)
        return PK_ORDER(size_b, size_a);
    return a->path ? PK_ORDER(a->rank, b->rank) : strcmp(a->name, b->name);
}

int pk_diff_row_order_by_cum(const void *left, const void *right) {
    const struct pk_diff_row *a = left, *b = right;
    pk_weight size_a = pk_weight_abs(pk_diff_delta(a->cum)), size_b = pk_weight_abs(pk_diff_delta(b->cum));
    if (size_a != size_b)
        return PK_ORDER(size_b, size_a);
    /* Of a chain of calls that share one change, the last of the user's own says most. */
    if (a->is_own != b->is_own)
        return PK_ORDER(b->is_own, a->is_own);
    return a->depth != b->depth ? PK_ORDER(b->depth, a->depth) : pk_diff_row_order(a, b);
}

static void sort_rows(struct pk_diff *diff) {
    size_t kept = 0;
    for (size_t id = 0; id < diff->rows.count; id++) {
        const struct pk_diff_row *row = &diff->rows.items[id];
        if (row->name && (row->self[0] || row->self[1] || row->cum[0] || row->cum[1]))
            diff->rows.items[kept++] = *row;
    }
    diff->rows.count = kept;
    pk_vec_sort(&diff->rows, pk_diff_row_order);
}

static bool add_notes(struct pk_diff *diff, struct pk_error *err) {
    const struct pk_diff_pair *pair = diff->pair;
    if (diff->equal && pair->same_recording && !pk_notes_put(&diff->notes, &same_recording, NULL, err))
        return false;
    bool claims_change = pk_verdict_is_change(diff->verdict) || diff->cause.name || diff->gate == PK_GATE_FAILED;
    for (size_t i = 0; i < diff->rows.count; i++)
        claims_change |= pk_verdict_is_change(diff->rows.items[i].verdict);
    if (claims_change && pair->may_drift && !pk_notes_put(&diff->notes, &no_turns, NULL, err))
        return false;
    for (size_t i = 0; i < pk_notes_count(&pair->notes); i++)
        if (!pk_notes_copy(&diff->notes, &pair->notes, i, NULL, err))
            return false;
    return true;
}

bool pk_diff_build(const struct pk_diff_pair *pair, struct pk_diff *out, struct pk_error *err) {
    *out = (struct pk_diff){.pair = pair};
    struct work work = {.diff = out};
    struct pk_diff_tally *tallies = NULL;
    bool ok = pk_diff_read_limit(out, err) && pk_vec_extend(&out->rows, 1, err) && pk_vec_extend(&work.cums, 1, err) &&
              (pk_group_has(pair->sides[0].group, "stack") ? add_stacks(&work, err) : add_sides(&work, err));
    if (ok)
        set_statuses(out);
    ok = ok && (out->equal || trace(&work, err)) && pk_array_new(tallies, out->rows.count, err) &&
         pk_diff_tally_items(pair, work.item_rows, NULL, tallies, out->rows.count, err) &&
         pk_diff_judge(out, tallies, err);
    if (ok)
        pk_diff_judge_cums(out, !out->equal && rows_are_frames(out) ? work.cums.items : NULL);
    ok = ok && (out->equal || pk_diff_find_cause(out, &work.calltree, work.key_rows, err)) && add_notes(out, err);
    free(tallies);
    free(work.item_rows[0]);
    free(work.item_rows[1]);
    free(work.key_rows);
    pk_vec_free(&work.cums);
    pk_calltree_fini(&work.calltree);
    if (ok)
        sort_rows(out);
    return ok;
}

bool pk_diff_spell_rows(struct pk_diff *diff, struct pk_error *err) {
    struct pk_out scratch = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < diff->rows.count && diff->rows.items[i].path; i++) {
        uint32_t id = 0;
        ok = pk_strtab_intern(&diff->names, pk_text_of(pk_diff_row_name(diff, &diff->rows.items[i], &scratch)), &id,
                              err) &&
             pk_out_flush(&scratch, err);
        diff->rows.items[i].name = pk_strtab_get(&diff->names, id);
    }
    pk_out_fini(&scratch);
    return ok;
}

void pk_diff_fini(struct pk_diff *diff) {
    pk_vec_free(&diff->rows);
    pk_vec_free(&diff->path);
    pk_notes_fini(&diff->notes);
    pk_strtab_fini(&diff->names);
    pk_paths_fini(&diff->paths);
    *diff = (struct pk_diff){0};
}
